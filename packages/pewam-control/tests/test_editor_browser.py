"""pewam-edit as a user meets it: the command, a real browser, a mouse and the saved file."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import effect_spec
import numpy as np
import pytest
from effect_spec import edits
from pewam_control.bundled import example_path
from pewam_control.geometry import UP, Box, about_z, cross, unit

pytest.importorskip("viser", reason="needs the editor extra")
playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
expect = playwright.expect

WIDTH, HEIGHT = 900, 640
CUP = effect_spec.load(example_path("cup"))
IS_POSED = """([name, columns]) => {
    const nodes = Object.entries(window.__viserMutable.nodeRefFromName)
        .filter(([key, node]) => node?.parent && new RegExp(name).test(key));
    const same = (node) => columns.every((column, i) =>
        column.every((value, j) => Math.abs(node.matrix.elements[4 * i + j] - value) < 1e-3));
    return nodes.length > 0 && nodes.every(([, node]) => same(node));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=90_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])


class Editor:
    def __init__(self, page, process, eye, target, fov):
        self.page, self.process, self.eye, self.fov = page, process, eye, fov
        forward = unit(target - eye)
        right = unit(cross(forward, UP))
        self.axes = np.array([right, cross(right, forward), forward])

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def type(self, label, text, reading):
        """Key by key, as a person does, and then waits for the line that says what was read."""
        box = self.page.get_by_text(label, exact=True).locator("xpath=following::input[1]")
        box.clear()
        box.press_sequentially(text)
        expect(self.page.get_by_text(f"= {reading}", exact=True)).to_be_visible()

    def choose_stage(self, name):
        self.page.get_by_label("Stage").first.click()
        self.page.get_by_role("option", name=name).click()

    def draws(self, index, keypoints):
        """Waits until the browser's own scene has that entity at that place and rotation."""
        box = Box.of(np.array(keypoints))
        matrix = np.column_stack([box.rotation, box.centre]).T.tolist()
        self.page.wait_for_function(IS_POSED, arg=[f"^/marks\\d*/{index}$", matrix], polling=100)

    def pixel(self, point):
        canvas = self.page.locator("canvas").first.bounding_box()
        x, y, depth = self.axes @ (point - self.eye)
        zoom = canvas["height"] / 2 / np.tan(self.fov / 2) / depth
        left, top = canvas["x"] + canvas["width"] / 2, canvas["y"] + canvas["height"] / 2
        return left + zoom * x, top - zoom * y

    def metres_per_pixel(self, point):
        return 0.01 / (self.pixel(point + 0.01 * self.axes[0])[0] - self.pixel(point)[0])

    def drag(self, start, end):
        self.page.evaluate(
            "new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))"
        )
        mouse = self.page.mouse
        mouse.move(*self.pixel(start))
        mouse.down()
        mouse.move(*self.pixel(end), steps=2)
        mouse.up()


@contextmanager
def editing(browser, file, *options, target=(0.5, 0.0, 0.05), returncode=0):
    command = [sys.executable, "-c", "import pewam_control.editor.cli as c; exit(c.main())"]
    command += [file.name, "--port", "0", "--no-browser", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    page, faults = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}), []
    page.set_default_timeout(90_000)
    page.on("pageerror", faults.append)
    page.route(
        lambda url: urlsplit(url).hostname not in ("127.0.0.1", None),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    with subprocess.Popen(command, cwd=file.parent, **pipes) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            eye, fov = np.add(target, (0.8, 0.3, 0.7)), 0.6
            camera = {"Position": eye, "LookAt": target, "Fov": [fov]}
            query = [f"initialCamera{k}={','.join(map(str, v))}" for k, v in camera.items()]
            page.goto(f"{url}/?fixedDpr=0.25&{'&'.join(query)}")
            editor = Editor(page, process, eye, np.array(target), fov)
            editor.sees("Run in the simulator")
            yield editor
        finally:
            page.close()
            process.send_signal(signal.SIGTERM)
            errors = process.communicate(timeout=60)[1]
    assert (process.returncode, faults) == (returncode, [])
    assert "Traceback" not in errors


def copy_of(example, folder):
    return shutil.copy(example_path(example), folder / f"{example}.json")


def test_drag_turn_undo_run_and_save(browser, tmp_path):
    file = copy_of("cup", tmp_path)
    end = np.mean(CUP.stages[0].terminal, axis=0)
    pivot = np.array(edits.contact.contact_pivot(CUP, 0))
    with editing(browser, file) as editor:
        arrow = end + np.array([0, 75 * editor.metres_per_pixel(end), 0])
        editor.drag(arrow, arrow - [0, 0.02, 0])
        editor.sees("Unsaved edits")
        editor.press("Save")
        editor.sees("Saved cup.edited.json")
        toward_grasp = unit((CUP.stages[0].contact.points[0] - pivot) * [1, 1, 0])
        spoke = toward_grasp * 0.65 * 144 * editor.metres_per_pixel(pivot)
        editor.drag(pivot + spoke, pivot + about_z(np.radians(30)) @ spoke)
        editor.sees("Unsaved edits")
        editor.press("Shift terminal")
        editor.sees("Not changed: the offset is 0")
        editor.type("Offset x (m)", "0.5", "0.5, 0, 0 m")
        editor.press("Shift terminal")
        editor.sees(f"Terminal {end[0] + 0.5:.3f}")
        editor.press("Undo")
        editor.sees(f"Terminal {end[0]:.3f}")
        editor.press("Run in the simulator")
        editor.sees("Success")
        editor.sees("pewam policy, simulated on sim")
        editor.press("Save")
        editor.sees("Saved cup.edited.json")
    assert file.read_bytes() == example_path("cup").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cup.edited.json", "cup.json"]
    saved = effect_spec.load(tmp_path / "cup.edited.json").stages[0]
    wanted = edits.rotate_contact(edits.shift_terminal(CUP, (0, -0.02, 0)), 30).stages[0]
    np.testing.assert_allclose(saved.track, wanted.track, atol=0.002)
    np.testing.assert_allclose(saved.terminal, wanted.terminal, atol=0.002)
    np.testing.assert_allclose(saved.contact.points, wanted.contact.points, atol=0.002)


def test_names_stay_text_and_a_hinge_only_turns(browser, tmp_path):
    name = "<img src=x> {1+1} **tür**/\"a'"
    door = effect_spec.load(example_path("door"))
    old, stage = door.stages[0].entity, replace(door.stages[0], entity=name)
    entities = {name if key == old else key: value for key, value in door.entities.items()}
    door = replace(door, name=f"open {name}", entities=entities, stages=(stage,))
    door = edits.chain(door, edits.reverse(door))
    effect_spec.save(door, tmp_path / "door.json")
    with editing(browser, tmp_path / "door.json", "--policy", "geometric") as editor:
        editor.sees(f"open {name}")
        editor.choose_stage(f"1: {name}")
        editor.type("Offset x (m)", "0.1", "0.1, 0, 0 m")
        editor.press("Shift terminal")
        editor.sees(f"Not changed: stages[1].terminal: {name!r} is on a hinge")
        assert editor.page.locator("img[src=x]").count() == 0
        editor.press("Turn grasp")
        editor.sees("Unsaved edits")
    kept = effect_spec.load(tmp_path / "door.unsaved.json")
    assert kept == edits.rotate_contact(door, 15, stage=1)


def test_what_is_typed_is_what_is_applied_and_survives_a_kill(browser, tmp_path):
    with editing(browser, copy_of("cup", tmp_path), returncode=-signal.SIGKILL) as editor:
        editor.type("Angle (°)", "22.5", "22.5 °")
        editor.press("Turn grasp")
        editor.sees("Turn grasp by 22.5 °")
        editor.type("Offset x (m)", "5cm", "0.05, 0, 0 m")
        editor.type("Offset y (m)", "0.0005", "0.05, 0.0005, 0 m")
        editor.press("Shift terminal")
        editor.sees("Shift terminal by 0.05, 0.0005, 0 m")
        editor.type("Offset z (m)", "0,5", "?")
        editor.press("Shift terminal")
        editor.sees("Not changed: Offset z (m): cannot read '0,5'")
        editor.type("Offset z (m)", "", "0.05, 0.0005, 0 m")
        editor.type("Offset x (m)", "", "0, 0.0005, 0 m")
        editor.press("Shift grasp")
        editor.sees("Shift grasp by 0, 0.0005, 0 m")
        editor.process.kill()
    wanted = edits.shift_terminal(edits.rotate_contact(CUP, 22.5), (0.05, 0.0005, 0))
    wanted = edits.move_contact(wanted, (0, 0.0005, 0))
    assert effect_spec.load(tmp_path / "cup.unsaved.json") == wanted


def test_an_entity_is_drawn_as_the_program_has_it_and_signals_end_a_run(browser, tmp_path):
    pour = effect_spec.load(example_path("pour"))
    upright, tipped = (pour.keypoints_before(stage)["cup"] for stage in (0, 1))
    with editing(browser, copy_of("pour", tmp_path), "--policy", "geometric") as editor:
        editor.choose_stage("1: cup")
        editor.draws(0, tipped)
        editor.choose_stage("0: cup")
        editor.draws(0, upright)
        editor.press("Turn grasp")
        editor.sees("Unsaved edits")
        editor.press("Run in the simulator")
        editor.sees("Stop")
        while editor.process.poll() is None:
            for number in signal.SIGINT, signal.SIGHUP:
                editor.process.send_signal(number)
            editor.page.wait_for_timeout(10)
    assert effect_spec.load(tmp_path / "pour.unsaved.json") == edits.rotate_contact(pour, 15, 0)


def test_edits_whose_folder_is_removed_are_kept_at_home(browser, tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    with editing(browser, copy_of("cup", work)) as editor:
        editor.press("Turn grasp")
        editor.sees("Unsaved edits are kept in cup.unsaved.json")
        shutil.rmtree(work)
        editor.press("Save")
        editor.sees("Not saved")
        editor.sees(f"Unsaved edits are kept in {tmp_path / 'cup.unsaved.json'}")
        with editor.page.expect_download() as download:
            editor.press("Download")
        assert download.value.suggested_filename == "cup.edited.json"
        downloaded = effect_spec.load(download.value.path())
    kept = effect_spec.load(tmp_path / "cup.unsaved.json")
    assert kept == downloaded == edits.rotate_contact(CUP, 15)

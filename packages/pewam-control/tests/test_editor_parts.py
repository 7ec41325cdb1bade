import asyncio
import shutil
import socket
from functools import partial
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import effect_spec
import numpy as np
import pytest
from effect_spec import EditError, edits
from pewam_control.bundled import example_path
from pewam_control.editor import cli
from pewam_control.editor.amounts import DEGREES, METRES, read_amount
from pewam_control.editor.draft import Draft
from pewam_control.editor.impossible import impossible_stages
from pewam_control.policies import GeometricPolicy

viser = pytest.importorskip("viser", reason="needs the editor extra")

from pewam_control.editor import rehearsal  # noqa: E402
from pewam_control.editor.handles import Handles  # noqa: E402
from pewam_control.editor.layer import Layer  # noqa: E402
from pewam_control.editor.server import LoopbackServer  # noqa: E402
from pewam_control.editor.view import View  # noqa: E402
from websockets.exceptions import InvalidStatus  # noqa: E402
from websockets.sync.client import connect  # noqa: E402

CUP = effect_spec.load(example_path("cup"))
SHIFT = partial(edits.shift_terminal, offset=(0, 0.01, 0))


@pytest.fixture
def file(tmp_path):
    return shutil.copy(example_path("cup"), tmp_path / "cup.json")


@pytest.fixture(scope="module")
def server():
    server = LoopbackServer(0)
    yield server
    server.stop()


def test_undo_and_redo_walk_the_history_and_a_refused_edit_changes_nothing(file):
    draft = Draft(file, file.parent)
    draft.apply(SHIFT)
    draft.apply(SHIFT)
    with pytest.raises(EditError):
        draft.apply(partial(edits.turn_terminal, degrees=float("nan")))
    for _ in range(3):
        draft.undo()
    assert draft.program == CUP
    assert draft.keep_unsaved() is None
    draft.redo()
    assert draft.program == SHIFT(CUP)
    draft.apply(edits.drop_track)
    draft.redo()
    assert draft.program == edits.drop_track(SHIFT(CUP))


def test_no_save_replaces_a_file_that_was_there(file):
    first, second = Draft(file, file.parent), Draft(file, file.parent)
    first.apply(SHIFT)
    names = [draft.save().name for draft in (first, second, first)]
    assert names == ["cup.edited.json", "cup.edited-2.json", "cup.edited.json"]
    first.apply(SHIFT)
    assert effect_spec.load(first.keep_unsaved()) == SHIFT(SHIFT(CUP))
    assert effect_spec.load(file.with_name("cup.edited.json")) == SHIFT(CUP)
    assert file.read_bytes() == example_path("cup").read_bytes()


def test_unsaved_edits_are_in_one_file_until_they_are_saved_or_undone(file):
    draft, kept = Draft(file, file.parent), file.with_name("cup.unsaved.json")
    for change in (partial(draft.apply, SHIFT), partial(draft.apply, SHIFT), draft.undo):
        change()
        assert draft.keep_unsaved() == kept
        assert effect_spec.load(kept) == draft.program
    for change, left in ((draft.undo, False), (draft.redo, True), (draft.save, False)):
        change()
        draft.keep_unsaved()
        assert kept.exists() == left


def test_a_kept_file_that_someone_has_changed_is_left_alone(file):
    draft = Draft(file, file.parent)
    draft.apply(SHIFT)
    (kept := draft.keep_unsaved()).write_text("mine")
    assert draft.keep_unsaved().name == "cup.unsaved-2.json"
    draft.save()
    draft.keep_unsaved()
    assert kept.read_text() == "mine"


def test_edits_outlive_their_folder_and_go_back_when_it_does(tmp_path, monkeypatch):
    work, spare = tmp_path / "work", tmp_path / "spare"
    for folder in work, spare:
        folder.mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "no home"))
    monkeypatch.setattr("tempfile.tempdir", str(spare))
    monkeypatch.chdir(work)
    draft = Draft(Path(shutil.copy(example_path("cup"), "cup.json")), Path())
    draft.apply(SHIFT)
    draft.save()
    shutil.rmtree(work)
    with pytest.raises(effect_spec.ProgramError, match="cannot write"):
        draft.save()
    assert draft.keep_unsaved() == spare / "cup.unsaved.json"
    assert effect_spec.load(spare / "cup.unsaved.json") == SHIFT(CUP)
    work.mkdir()
    assert effect_spec.load(draft.save()) == SHIFT(CUP)
    assert draft.keep_unsaved() is None
    assert not list(spare.iterdir())


@pytest.mark.parametrize(
    ("text", "units", "value"),
    [
        ("22.5", DEGREES, 22.5),
        (" -7.25° ", DEGREES, -7.25),
        ("3.14159265 rad", DEGREES, 180),
        ("5cm", METRES, 0.05),
        ("\N{MINUS SIGN}.5 MM", METRES, -0.0005),
        ("0.0005", METRES, 0.0005),
        ("5e-4m", METRES, 0.0005),
        (" ", METRES, 0),
    ],
)
def test_a_typed_amount_is_read_whole(text, units, value):
    assert read_amount("box", text, units) == pytest.approx(value)


@pytest.mark.parametrize("text", ["0,05", "2in", "5°", "1 2", "1.2.3", "-", "nan", "1e999", "cm"])
def test_any_other_text_is_refused(text):
    with pytest.raises(EditError, match=r"Offset: cannot read .* m, cm, mm"):
        read_amount("Offset", text, METRES)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("cup.json -o ./cup.json", "is the original"),
        ("cup.json -o link.json", "is the original"),
        ("link.json -o cup.json", "is the original"),
        ("cup.json -o no/such.json", "a folder that exists"),
        ("missing.json", "cannot read it"),
        ("cup.json --model cup.json", "not an ONNX model"),
        ("--example cup --robot sim-none", "sim-none"),
    ],
)
def test_bad_input_is_named_before_the_page_opens(file, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(file.parent)
    monkeypatch.setattr(LoopbackServer, "__init__", lambda *_: pytest.fail("it opened"))
    file.with_name("link.json").symlink_to(file)
    assert cli.main(words.split()) == 2
    assert cause in capsys.readouterr().err


def test_a_missing_extra_gives_the_command(monkeypatch, capsys):
    monkeypatch.setattr(cli, "find_spec", lambda _: None)
    assert cli.main(["--example", "cup"]) == 2
    assert "`uv run --group editor`" in capsys.readouterr().err


def test_an_unknown_example_lists_the_known_ones(capsys):
    assert cli.main(["--example", "mug"]) == 2
    assert "no example 'mug'; choose from cup, door" in capsys.readouterr().err


def test_only_its_own_page_on_this_computer_may_connect(server, monkeypatch):
    assert server.get_host() == "127.0.0.1"
    port = server.get_port()

    def greeting(host, origin):
        with socket.create_connection(("127.0.0.1", port)) as own:
            options = {"origin": origin, "subprotocols": [f"viser-v{viser.__version__}"]}
            with connect(f"ws://{host}:{port}", sock=own, max_queue=None, **options) as link:
                return link.recv(30)

    assert greeting("localhost", f"http://localhost:{port}")
    for host, origin in [
        ("127.0.0.1", "https://other.example"),
        ("127.0.0.1", "http://127.0.0.1"),
        ("other.example", f"http://other.example:{port}"),
    ]:
        with pytest.raises(InvalidStatus, match="403"):
            greeting(host, origin)
    monkeypatch.setattr(viser._viser, "ViserTunnel", lambda *_: pytest.fail("it made a tunnel"))
    assert server.request_share_url() is None


@pytest.mark.parametrize("example", ["drawer", "door"])
def test_a_jointed_terminal_lands_where_its_handle_leaves_the_outline(server, monkeypatch, example):
    program, made, outlines = effect_spec.load(example_path(example)), [], []
    monkeypatch.setattr(viser.TransformControlsHandle, "on_update", lambda *call: made.append(call))
    view = SimpleNamespace(outline=lambda *call: outlines.append(call))
    edited = []
    Handles(server.scene, view, lambda edit: edited.append(edit(program))).draw(program, 0)
    (handle, on_update), _ = made
    if example == "drawer":
        handle.position = (0, 0, -0.02)
    else:
        handle.wxyz = viser.transforms.SO3.from_z_radians(0.1).wxyz
    asyncio.run(on_update(SimpleNamespace(phase="end")))
    outline = outlines[0][1]
    for node in (handle, server.scene.get_handle_by_name(handle.name.rpartition("/")[0])):
        outline = outline @ viser.transforms.SO3(node.wxyz).as_matrix().T + node.position
    assert edited[0] != program
    np.testing.assert_allclose(edited[0].stages[0].terminal, outline, atol=1e-4)


def test_scrubbing_moves_only_the_stages_entity_from_where_earlier_stages_left_it(server):
    program = effect_spec.load(example_path("stack"))
    view = View(server, program)
    view.draw(program, 1)
    for share, stage in ((0.0, 1), (1.0, 2)):
        view.scrub(share)
        for index, points in enumerate(program.keypoints_before(stage).values()):
            shown = server.scene.get_handle_by_name(f"/marks1/{index}").position
            np.testing.assert_allclose(shown, np.mean(points, axis=0), atol=1e-6)


def test_a_run_is_shown_in_the_programs_own_frame_and_can_be_stopped(server, monkeypatch):
    drawer = effect_spec.load(example_path("drawer"))
    program = edits.transform(drawer, (-2.0, 1.0, 0.7), 160, frame="table")
    view, shown, stop = View(server, program), [], Event()
    monkeypatch.setattr(view, "pose", shown.append)
    monkeypatch.setattr(rehearsal, "STEP_S", 0.0)
    watch = partial(
        rehearsal.rehearse,
        server,
        view,
        Layer(server.scene, "arm"),
        make_policy=GeometricPolicy,
        robot="sim",
    )
    assert watch(program, stop=stop)[0] is True
    np.testing.assert_allclose(shown[-1]["drawer"], program.stages[0].terminal, atol=0.015)
    success, lines = watch(edits.shift_terminal(CUP, (1.5, 0, 0)), stop=stop)
    assert not success
    assert lines[0].startswith("Failed (")
    stop.set()
    assert watch(program, stop=stop) is None


@pytest.mark.parametrize(
    ("example", "offset", "cause"),
    [
        (
            "cup",
            (0, 0, -0.025),
            "'cup' would end at least 0.023 m inside 'saucer' and 0.013 m below the table",
        ),
        ("drawer", (0.12, 0, 0), "'drawer' does not move, as its terminal is its start"),
    ],
)
def test_a_failed_run_names_a_cause_in_the_program(server, monkeypatch, example, offset, cause):
    program = edits.shift_terminal(effect_spec.load(example_path(example)), offset)
    view, layer = View(server, program), Layer(server.scene, "arm")
    view.draw(program, 0)
    monkeypatch.setattr(rehearsal, "STEP_S", 0.0)
    success, lines = rehearsal.rehearse(
        server, view, layer, program, GeometricPolicy, "sim", Event()
    )
    assert (success, lines[0]) == (False, f"Failed: stage 0: {cause}")


@pytest.mark.parametrize("example", ["cup", "door", "drawer", "pour", "push", "stack"])
def test_no_example_is_impossible(example):
    assert impossible_stages(effect_spec.load(example_path(example))) == {}


def test_a_terminal_may_be_in_a_hollow_but_not_in_its_wall():
    pour = effect_spec.load(example_path("pour"))
    assert impossible_stages(edits.shift_terminal(pour, (0, 0.24, 0.004))) == {}
    in_the_wall = impossible_stages(edits.shift_terminal(pour, (0, 0.16, 0.004)))
    assert list(in_the_wall) == [1]
    assert in_the_wall[1].endswith("inside 'bowl'")

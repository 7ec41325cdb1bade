import asyncio
import shutil
import socket
from dataclasses import replace
from functools import partial
from threading import Event
from types import SimpleNamespace

import effect_spec
import numpy as np
import pytest
from effect_spec import EditError, edits
from pewam_control.bundled import example_path
from pewam_control.editor import cli
from pewam_control.editor.draft import Draft
from pewam_control.policies import GeometricPolicy

viser = pytest.importorskip("viser", reason="needs the editor extra")

from pewam_control.editor import rehearsal  # noqa: E402
from pewam_control.editor.handles import Handles  # noqa: E402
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
            shown = server.scene.get_handle_by_name(f"/marks/{index}").position
            np.testing.assert_allclose(shown, np.mean(points, axis=0), atol=1e-6)


def test_a_run_is_shown_in_the_programs_own_frame_and_can_be_stopped(server, monkeypatch):
    program = replace(edits.transform(CUP, (-2.0, 1.0, 0.7)), frame="table")
    view, shown, stop = View(server, program), [], Event()
    monkeypatch.setattr(view, "pose", shown.append)
    monkeypatch.setattr(rehearsal, "STEP_S", 0.0)
    watch = partial(rehearsal.rehearse, server, view, make_policy=GeometricPolicy, robot="sim")
    assert watch(program, stop=stop)[0] is True
    end = np.mean(program.stages[0].terminal, axis=0)
    np.testing.assert_allclose(shown[-1]["cup"].mean(0), end, atol=0.01)
    success, lines = watch(edits.shift_terminal(CUP, (1.5, 0, 0)), stop=stop)
    assert not success
    assert lines[0].startswith("Failed (")
    stop.set()
    assert watch(program, stop=stop) is None

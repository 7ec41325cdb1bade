import ctypes.util
import json
from contextlib import closing
from dataclasses import replace

import effect_spec
import numpy as np
import pytest
from effect_perception.camera import transformed
from effect_spec import edits
from pewam_control.bundled import example_path
from pewam_control.camera_scene import CameraScene
from pewam_control.cli import main
from pewam_control.loop import run
from pewam_control.policies import load_policy
from pewam_control.sim import Simulation, trial
from pewam_control.sim.watching import Watcher

pytestmark = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")
CUP = effect_spec.load(example_path("cup"))


def report(capsys, *words):
    code = main(["--policy", "geometric", *map(str, words), "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_each_rendered_view_agrees_with_its_calibration():
    with closing(Watcher(Simulation(CUP))) as watcher:
        views = watcher.views()
    for view in views:
        points = transformed(view.base_from_camera, view.frame.points())
        radii = np.linalg.norm(points[:, :2] - (0.52, 0.15), axis=1)
        assert np.median(points[radii < 0.06, 2]) == pytest.approx(0.012, abs=3e-4)
        side = radii[(radii < 0.09) & (np.abs(points[:, 2] - 0.006) < 0.002)]
        assert np.quantile(side, [0.3, 0.7]) == pytest.approx([0.07, 0.07], abs=0.0015)


@pytest.mark.parametrize("example", ["cup", "drawer"])
def test_an_example_runs_from_pixels_with_the_true_keypoints_out_of_reach(
    capsys, monkeypatch, example
):
    monkeypatch.delattr(Simulation, "keypoints")
    code, result = report(
        capsys, "--example", example, "--camera", "--jitter", 0.08, "--push", 0.05
    )
    assert (code, result["success"]) == (0, True)
    assert result["terminal_error_m"] < 0.006
    assert result["tracking_ms"]["median"] is not None


def test_a_table_program_is_registered_to_what_the_cameras_see():
    written = edits.transform(CUP, (1, -2, 0.7), degrees=130, frame="table")
    simulation = Simulation(CUP)
    with closing(Watcher(simulation)) as watcher:
        program = CameraScene(written, simulation, watcher.views, watcher.clock).program
    assert program.frame == "base"
    np.testing.assert_allclose(program.stages[0].terminal, CUP.stages[0].terminal, atol=0.002)


def test_no_command_is_sent_once_the_frames_are_stale():
    simulation = Simulation(CUP)
    with closing(Watcher(simulation)) as watcher:
        frames = [watcher.views()]
        scene = CameraScene(CUP, simulation, lambda: frames.pop() if frames else [], watcher.clock)
    outcome = run(CUP, scene, scene, load_policy("geometric"))
    assert outcome.failure.kind == "stopped"
    assert "the track is stale. No frame with depth" in outcome.failure.message
    assert len(simulation.history) - 1 == outcome.steps <= 11


def test_twins_are_refused_until_they_are_clicked(capsys, tmp_path):
    cup = replace(CUP.entities["cup"], appearance={"color": (0.2, 0.4, 0.8)})
    twin = replace(cup, keypoints=tuple((x + 0.2, y, z) for x, y, z in cup.keypoints))
    path = tmp_path / "twins.json"
    effect_spec.save(replace(CUP, entities={**CUP.entities, "cup": cup, "twin": twin}), path)
    words = ["--program", path, "--camera", "--check", "--jitter", 0.08]
    code, result = report(capsys, *words)
    assert code == 2
    assert "More than one thing in view" in result["error"]
    click = result["error"].split(" or ")[-1].split()
    assert report(capsys, *words, *click)[0] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--click", "cup", 1, 2], "add --camera"),
        (["--camera", "--click", "cup", "left", 2], "must be numbers"),
        (["--camera", "--robot", "franka"], "--camera means nothing"),
    ],
)
def test_a_mistaken_option_is_named(capsys, words, message):
    code, result = report(capsys, "--example", "cup", *words)
    assert (code, message in result["error"]) == (2, True)


def test_a_missing_extra_gives_its_command(capsys, monkeypatch):
    monkeypatch.setattr(trial, "find_spec", lambda name: None)
    code, result = report(capsys, "--example", "cup", "--camera")
    assert (code, "uv run --group camera" in result["error"]) == (2, True)

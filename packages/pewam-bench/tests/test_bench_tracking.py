import ctypes.util
import importlib.util

import numpy as np
import pytest
from effect_perception.poses import Poses

pytestmark = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")


def test_tracking_reports_each_number_of_cameras(bench):
    code, result = bench("tracking", "--episodes", 1)
    assert code == 0
    assert [(row["cameras"], row["successes"]) for row in result["tracking"]] == [(1, 1), (2, 1)]
    assert all(0 < row["centre_error_mm"]["median"] < 2 for row in result["tracking"])


@pytest.mark.skipif(importlib.util.find_spec("libero") is None, reason="needs the libero extra")
def test_a_pixels_trial_takes_its_keypoints_from_the_camera(monkeypatch):
    from dataclasses import replace

    from pewam_bench.benchmark import Start
    from pewam_bench.libero import pixels, trial
    from pewam_bench.libero.tasks import Task

    # SAM is slow and needs its weights, so the program comes from the state here.
    task, name = Task("goal", 2), "wine_bottle_1_main"
    _, whole = trial._compiled(task, None)
    bottle = replace(whole.entities[name], appearance={"color": (0, 0.02, 0)})
    stage = replace(whole.stages[0], relative_to=None)
    program = replace(whole, entities={name: bottle}, stages=(stage,))
    monkeypatch.setattr(pixels, "_filmed", lambda *_: program)
    episode = pixels.PixelsTrial(Start("goal-2", 0, dev=True), task)

    def error():
        seen, true = episode.scene.keypoints()[name], episode.world.scene.keypoints()[name]
        return np.linalg.norm(Poses.fit(seen).centre - Poses.fit(true).centre)

    assert error() < 0.003
    episode.world.shove(name, np.array([[0, 0.05, 0]]))
    assert error() == pytest.approx(0.05, abs=0.003)
    episode.after_step(3)
    assert error() < 0.004

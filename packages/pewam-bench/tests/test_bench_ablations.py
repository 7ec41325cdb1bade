from pathlib import Path

import numpy as np
import pytest
from effect_spec import from_dict
from pewam_bench.ablations import NoisyScene, ablate
from pewam_bench.options import Switches
from pewam_bench.pinch.programs import pinch_document
from pewam_bench.records import read_records
from pewam_control import loop

PROGRAM = from_dict(pinch_document(0))


def test_no_switch_leaves_the_program_alone():
    assert ablate(PROGRAM, Switches(), np.random.default_rng(0)) == PROGRAM


def test_the_contact_collapses_to_its_midpoint():
    ablated = ablate(PROGRAM, Switches(midpoint_contact=True), np.random.default_rng(0))
    a, b = np.array(PROGRAM.stages[0].contact.points)
    assert np.allclose(ablated.stages[0].contact.points, [(a + b) / 2] * 2)


def test_program_noise_has_the_stated_deviation():
    stage = ablate(PROGRAM, Switches(program_noise=0.004), np.random.default_rng(0)).stages[0]
    assert np.subtract(stage.track, PROGRAM.stages[0].track).std() == pytest.approx(0.004, rel=0.1)
    assert stage.terminal != PROGRAM.stages[0].terminal
    assert stage.contact.points != PROGRAM.stages[0].contact.points


def test_keypoint_noise_is_fresh_at_each_reading():
    class Still:
        def keypoints(self):
            return {"cup": np.ones((8, 3))}

    scene = NoisyScene(Still(), 0.003, np.random.default_rng(0))
    readings = np.array([scene.keypoints()["cup"] for _ in range(200)])
    assert readings.mean() == pytest.approx(1, abs=3e-4)
    assert readings.std(0).mean() == pytest.approx(0.003, rel=0.1)


def test_the_switches_reach_the_loop(run_gantry, monkeypatch):
    calls = []

    def spy(program, robot, scene, policy, settings, on_step):
        calls.append((program, scene, settings))
        return loop.Outcome()

    monkeypatch.setattr(loop, "run", spy)
    flags = ["--no-gate", "--clock", "--replan-every", "8", "--midpoint-contact"]
    flags += ["--keypoint-noise", "0.002"]
    _, result = run_gantry(*flags, "--policy", "pewam-terminal", "--cell", "low pad", episodes=1)
    ((program, scene, settings),) = calls
    assert (settings.gate, settings.clock, settings.replan_every) == (False, True, 8)
    assert (settings.max_steps, scene.deviation) == (300, 0.002)
    assert program.stages[0].track == ()
    assert program.stages[0].contact.points[0] == program.stages[0].contact.points[1]
    assert result["failures"] == {"missed the goal": 1}
    (record,) = read_records(Path(result["records"]))
    assert record.setup.label == " ".join(["pewam-terminal", *flags])

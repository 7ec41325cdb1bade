"""Whole runs under the geometric policy, on every kind of arm."""

import re
from importlib.util import find_spec
from pathlib import Path

import effect_spec
import numpy as np
import pytest
from effect_spec import edits, templates
from pewam_control import loop
from pewam_control.policies import load_policy
from pewam_control.protocols import SetupError
from pewam_control.sim import Simulation, simulate

EXAMPLES = Path(__file__).parents[3] / "examples"
CUP = effect_spec.load(EXAMPLES / "cup.json")

# Degrees, defaults, actuators, a nameless joint and a keyframe, as a user's file would have them.
SIX_JOINTS = """<mujoco>
  <default><geom type="capsule" size="0.035"/><joint range="-175 175" damping="5"/></default>
  <worldbody><light pos="0 0 2"/><geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.3"><joint name="a"/><geom fromto="0 0 -0.26 0 0 0"/>
      <body><joint name="b" axis="0 1 0"/><geom fromto="0 0 0 0 0 0.4"/>
        <body pos="0 0 0.4"><joint axis="0 1 0"/><geom fromto="0 0 0 0 0 0.2"/>
          <body pos="0 0 0.2"><joint name="d"/><geom fromto="0 0 0 0 0 0.2"/>
            <body pos="0 0 0.2"><joint name="e" axis="0 1 0"/><geom fromto="0 0 0 0 0 0.04"/>
              <body pos="0 0 0.04"><joint name="f"/><geom fromto="0 0 0 0 0 0.01"/>
                <site name="attachment_site" pos="0 0 0.04" euler="0 0 180"/>
    </body></body></body></body></body></body>
  </worldbody>
  <actuator><position joint="a" kp="5000"/><position joint="b" kp="5000"/></actuator>
  <keyframe><key name="home" qpos="0 0.2 1.7 0 1.2 0" ctrl="0 0.2"/></keyframe>
</mujoco>"""


def run(program, **options):
    return simulate(program, load_policy("geometric"), **options)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_every_example_succeeds_with_and_without_disturbances(path):
    for options in ({}, {"jitter": 0.08, "push": 0.05, "seed": 1}):
        result = run(effect_spec.load(path), **options)
        assert (result.success, result.failure, result.warnings) == (True, None, ())


def test_a_seed_fixes_the_run():
    first, again, other = (run(CUP, jitter=0.05, push=0.05, seed=seed) for seed in (4, 4, 5))
    assert first.terminal_error_m == again.terminal_error_m != other.terminal_error_m


def test_a_table_program_is_placed_in_front_of_the_arm():
    elsewhere = edits.transform(CUP, offset=(-3.0, 2.0, 0.75), frame="table")
    centres = np.mean(list(Simulation(elsewhere).keypoints().values()), axis=1)
    np.testing.assert_allclose(centres.mean(0)[:2], (0.5, 0), atol=0.01)
    assert run(elsewhere, jitter=0.05).success


@pytest.mark.parametrize("height", [-0.2, 0.25])
def test_the_table_may_be_above_or_below_the_base(height):
    assert run(edits.transform(CUP, offset=(0.0, 0.0, height))).success


def test_the_judge_overrules_a_loop_that_believes_it_has_finished():
    high, low = (
        templates.pick_and_place((0.5, -0.2, 0), (0.5, 0.2, 0), lift=h) for h in (0.1, 0.01)
    )
    sim = Simulation(high)
    assert loop.run(low, sim, sim, load_policy("geometric")).completed
    assert sim.judge().failure.kind == "left the track"


@pytest.mark.skipif(not find_spec("robosuite"), reason="needs the arms extra (robosuite)")
@pytest.mark.parametrize("robot", ["sim-iiwa", "sim-gen3", "sim-ur5e"])
def test_other_arms_move_the_cup(robot):
    result = run(CUP, robot=robot, jitter=0.05)
    assert result.success
    assert result.terminal_error_m < 0.003


def test_a_users_arm_moves_the_cup(tmp_path):
    bent = SIX_JOINTS.replace('<body pos="0 0 0.4">', '<body pos="0 0 0.4" euler="0 10 0">')
    (path := tmp_path / "my arm é.xml").write_text(bent)
    sim = Simulation(CUP, robot=path)
    np.testing.assert_allclose(sim.model.jnt_range[:6, 1], np.radians(175))
    np.testing.assert_allclose(sim.state().rotation, sim.arm.hand(sim.state().joints)[1], atol=1e-6)
    assert sim.model.geom_contype[sim.model.geom_bodyid == 3].tolist() == [2]
    assert run(CUP, robot=path).terminal_error_m < 0.003


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("attachment_site", "flange", 'no <site name="attachment_site"/>'),
        ("</worldbody>", "", "MuJoCo cannot load"),
        ('<joint name="d"/>', "", "has 5 joints"),
        ('range="-175 175"', 'range="-3 3"', "cannot point its hand down"),
        ("<light", '<body><joint name="toy"/><geom type="sphere"/></body><light', "'toy' is not"),
    ],
)
def test_a_bad_mjcf_is_refused_with_its_cause(tmp_path, old, new, message):
    text = re.sub("<keyframe>.*</keyframe>", "", SIX_JOINTS.replace(old, new))
    (path := tmp_path / "arm.xml").write_text(text)
    with pytest.raises(SetupError, match=message):
        Simulation(CUP, robot=path)

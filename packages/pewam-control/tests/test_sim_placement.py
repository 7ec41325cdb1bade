import effect_spec
import numpy as np
import pytest
from effect_spec import edits, templates
from pewam_control.bundled import example_path
from pewam_control.policies import load_policy
from pewam_control.sim import simulate
from pewam_control.sim.arm import load_arm
from pewam_control.sim.chain import Chain
from pewam_control.sim.placement import place


def filmed(program, degrees):
    return edits.transform(program, (1.0, 2.0, 0.7), degrees, frame="table")


def test_the_chain_agrees_with_mujoco_and_finds_a_pose():
    arm = load_arm("sim")
    chain = Chain(arm)
    joints = arm.rest + np.random.default_rng(0).uniform(-0.5, 0.5, (5, 7))
    goal = chain.at(joints)
    for row, angles in enumerate(joints):
        np.testing.assert_allclose(goal.position[row], arm.hand(angles)[0], atol=1e-8)
        np.testing.assert_allclose(goal.rotation[row], arm.hand(angles)[1], atol=1e-8)
    posture = chain.at(np.tile(arm.rest, (5, 1)))
    for _ in range(10):
        posture = chain.toward(posture, goal.position, goal.rotation)
    assert posture.miss(goal.position, goal.rotation).max() < 1e-3


@pytest.mark.parametrize("degrees", [0, 100, 180])
def test_a_drawer_never_opens_away_from_the_arm(degrees):
    program = place(filmed(effect_spec.load(example_path("drawer")), degrees), load_arm("sim"))
    start, end = np.mean([program.entities["drawer"].keypoints, program.stages[0].terminal], 1)
    assert (program.frame, program.table_height) == ("base", pytest.approx(0))
    assert (end - start)[0] < 0.5 * np.linalg.norm(end - start)
    assert simulate(program, load_policy("geometric")).success


@pytest.mark.parametrize("degrees", [0, 200])
def test_a_long_carry_is_laid_across_the_arm(degrees):
    program = filmed(templates.pick_and_place((0, 0), (0.7, 0)), degrees)
    assert simulate(program, load_policy("geometric")).success


def test_a_base_program_stays_where_it_is():
    program = templates.pick_and_place((0.2, 0), (0.9, 0))
    assert place(program, load_arm("sim")) == program

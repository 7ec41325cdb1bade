import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from pewam_control.franka.arm_model import EITHER, FR3, PANDA, identify
from pewam_control.franka.cell import Cell
from pewam_control.franka.envelope import Reading, breach
from pewam_control.franka.ramp import STIFFNESS, Ramp, resting_pose
from pewam_control.franka.robot import connect
from pewam_control.franka.twin.drills import drill_limits
from pewam_control.geometry import angle, from_rotvec, norm
from pewam_control.loop import run
from pewam_control.policies import load_policy
from pewam_control.protocols import HAND_DOWN, Settings, Target

RENDERED = False
CELL = Cell("unused", np.array([0.2, -0.4, 0.0]), np.array([0.8, 0.4, 0.5]))
STILL = Reading(
    0.0,
    np.array([0.5, 0, 0.2]),
    HAND_DOWN,
    np.array([0, 0, 0, -2, 0, 2, 0.0]),
    np.zeros(7),
    np.eye(7)[1:],
    np.zeros(7),
    "Move",
    "",
)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"torques": np.array([0, 20, 20, 20, 0, 0, 0])}, "force"),
        ({"torques": np.full(7, np.nan)}, "force"),
        ({"torques": 40 * np.eye(7)[3], "weight": 19.6}, None),
        ({"torques": 23 * np.eye(7)[3], "weight": 23.0}, "payload"),
        ({"torques": np.array([0, 0, 0, 0, 5, 0, 6])}, "torque"),
        # A singular arm feels nothing at the hand, and an elbow's contact is not at the hand.
        ({"torques": 9 * np.eye(7)[5], "jacobian": np.eye(7)[1:] * (np.arange(7) != 5)}, "torque"),
        ({"torques": 25 * np.eye(7)[0]}, "torque"),
        ({"joint_speeds": 0.16 * np.eye(7)[1]}, "speed"),
        ({"joint_speeds": 1.1 * np.eye(7)[6]}, "speed"),
        ({"joint_speeds": -1.6 * np.eye(7)[0]}, "speed"),
        ({"position": np.array([0.5, 0, -0.001])}, "left the workspace"),
        ({"joints": np.array([0, 0, 0, -0.19, 0, 2, 0])}, "joint limit"),
        ({"mode": "UserStopped"}, "user stop"),
        ({"mode": "Other"}, "reflex"),
    ],
)
def test_each_measured_limit_has_its_fault(change, cause):
    fault = breach(STILL._replace(**change), CELL, FR3)
    assert (fault and fault.cause) == cause


@pytest.mark.parametrize("weight", [0.0, 19.6])
def test_a_blocked_hand_is_pulled_with_two_thirds_of_the_force_limit(weight):
    ramp = Ramp(CELL, FR3, STILL)
    ramp.aim(np.array([0.7, 0.3, 0.4]), from_rotvec(np.array([0, 0, 1.0])) @ HAND_DOWN)
    for _ in range(800):
        ramp.advance(STILL._replace(weight=weight), 0.005)
    pull = STIFFNESS[0] * (ramp.position - STILL.position)
    assert norm(pull - [0, 0, weight]) == pytest.approx(20)
    assert STIFFNESS[1] * angle(ramp.rotation, HAND_DOWN) == pytest.approx(5)


def test_a_stop_bears_the_load_and_lets_go_of_what_the_hand_presses_on():
    loaded = STILL._replace(torques=np.array([0, 8, 0, 20, 0, 0, 0]))
    assert resting_pose(loaded)[0] == pytest.approx([0.5, 0, 0.21])
    assert resting_pose(STILL._replace(torques=-loaded.torques))[0] == pytest.approx([0.5, 0, 0.2])


@pytest.mark.parametrize(
    ("urdf", "build", "model"),
    [
        ('<robot name="fr3v2">', "2.0.0", FR3),
        ("", "2.0.0+libfranka.0.9.2", PANDA),
        ("", "2.0.0+libfranka.0.12.1", FR3),
        ("", "2.0.0", EITHER),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_arm_is_known_by_its_urdf_or_by_the_library_that_it_accepts(urdf, build, model):
    assert identify(urdf, build) is model


@pytest.mark.parametrize(("sixth", "fits"), [(4.0, FR3), (0.3, PANDA)], ids=["FR3", "Panda"])
def test_each_arm_has_its_own_ranges(sixth, fits):
    reading = STILL._replace(joints=np.array([0, 0, 0, -2, 0, sixth, 0]))
    models = [model.name for model in (FR3, PANDA, EITHER) if not breach(reading, CELL, model)]
    assert models == [fits.name]


@pytest.mark.parametrize(("way", "turned"), [(1, 0.0), (-1, 0.0065)])
def test_a_joint_near_its_limit_may_only_turn_away(way, turned):
    near = STILL._replace(joints=np.append(STILL.joints[:6], FR3.high[6] - 0.1))
    ramp = Ramp(CELL, FR3, near)
    ramp.aim(near.position, from_rotvec(np.array([0, 0, way])) @ HAND_DOWN)
    ramp.advance(near, 0.01)
    assert angle(ramp.rotation, HAND_DOWN) == pytest.approx(turned, abs=1e-5)


def test_a_hand_on_its_side_keeps_its_palm_off_the_floor():
    ramp, low = Ramp(CELL, FR3, STILL), np.array([0.5, 0, -1])
    assert ramp.inside(low, HAND_DOWN)[2] == pytest.approx(0.005)
    sideways = from_rotvec(np.array([np.pi / 2, 0, 0])) @ HAND_DOWN
    assert ramp.inside(low, sideways)[2] == pytest.approx(0.11)


def test_a_hostile_policy_stays_within_the_limits(rig):
    row = drill_limits(rig, plans=12)
    assert (row["steps"], row["ended"], row["stop"]) == (48, "bad command", None)
    assert 0.04 < row["speed"] <= rig.cell.limits.speed
    assert 0.1 < row["turn_speed"] <= rig.cell.limits.turn_speed
    assert 0 <= row["clearance_mm"] < 8


def test_connecting_moves_nothing_and_raises_no_other_thread(rig):
    with connect(rig.cell) as robot:
        state = robot.state()
        with pytest.raises(RuntimeError, match="engage"):
            robot.command(Target(state.position, state.rotation, 0.0))
        status = rig.twin.call("status")
        assert (status["motions"], status["gripper_commands"]) == (0, 0)
        assert state.position == pytest.approx(status["position"], abs=1e-3)
        robot.engage()
        others = [thread for thread in threading.enumerate() if thread.name != "franka-arm"]
        assert {os.sched_getscheduler(thread.native_id) for thread in others} == {os.SCHED_OTHER}


def test_the_loop_keeps_stepping_and_waits_out_a_slow_gripper(rig):
    rig.twin.call("delay_gripper", seconds=1.5)
    steps = []
    with connect(rig.cell) as robot:
        robot.engage()

        def note(step):
            steps.append((step, robot.step_s))
            return step.engaged

        outcome = run(rig.twin.program, robot, rig.twin, load_policy("geometric"), on_step=note)
    waits = [due for step, due in steps if step.state.fingers_busy and step.target.opening == 0]
    assert len(waits) >= 10
    assert np.median(waits) == pytest.approx(0.05)
    assert (outcome.attempts, outcome.failure) == (1, None)
    assert steps[-1][0].state.opening == pytest.approx(0.04, abs=0.002)
    assert rig.twin.call("status")["gripper_commands"] == 1


def test_closing_on_air_is_no_grasp(rig):
    believed = rig.twin.keypoints()
    rig.twin.call("remove", entity=0)

    class Mistaken:
        def keypoints(self):
            return believed

    steps = []
    with connect(rig.cell) as robot:
        robot.engage()

        def note(step):
            steps.append((step.engaged, step.state.opening, robot.hand.holding))

        settings = replace(Settings(), attempts=1)
        outcome = run(rig.twin.program, robot, Mistaken(), load_policy("geometric"), settings, note)
    engaged, openings, holding = zip(*steps, strict=True)
    assert outcome.failure.kind == "never grasped"
    assert min(openings) < 0.001
    assert not any(engaged)
    assert not any(holding)

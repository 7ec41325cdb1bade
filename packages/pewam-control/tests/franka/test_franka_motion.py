import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from pewam_control.franka.cell import Cell
from pewam_control.franka.envelope import JOINT_HIGH, Reading, breach
from pewam_control.franka.ramp import STIFFNESS, Ramp
from pewam_control.franka.robot import connect
from pewam_control.franka.twin.drills import drill_limits
from pewam_control.geometry import angle, from_rotvec, norm
from pewam_control.loop import run
from pewam_control.policies import load_policy
from pewam_control.protocols import HAND_DOWN, Settings, Target

CELL = Cell("unused", np.array([0.2, -0.4, 0.0]), np.array([0.8, 0.4, 0.5]))
STILL = Reading(
    0.0,
    np.array([0.5, 0, 0.2]),
    HAND_DOWN,
    np.array([0, 0, 0, -2, 0, 2, 0.0]),
    np.zeros(7),
    np.eye(7)[1:],
    np.zeros(3),
    "Move",
    "",
)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"force": np.array([20, 20, 20])}, "force"),
        ({"force": np.full(3, np.nan)}, "force"),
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
    fault = breach(STILL._replace(**change), CELL)
    assert (fault and fault.cause) == cause


def test_a_blocked_hand_is_pulled_with_two_thirds_of_the_force_limit():
    ramp = Ramp(CELL, STILL)
    for _ in range(200):
        ramp.advance(np.array([0.7, 0.3, 0.4]), HAND_DOWN, 1.0, 0.005, STILL)
    assert STIFFNESS[0] * norm(ramp.position - STILL.position) == pytest.approx(20)


@pytest.mark.parametrize(("way", "turned"), [(1, 0.0), (-1, 0.0065)])
def test_a_joint_near_its_limit_may_only_turn_away(way, turned):
    near = STILL._replace(joints=np.append(STILL.joints[:6], JOINT_HIGH[6] - 0.1))
    ramp = Ramp(CELL, near)
    ramp.advance(near.position, from_rotvec(np.array([0, 0, way])) @ HAND_DOWN, 1.0, 0.01, near)
    assert angle(ramp.rotation, HAND_DOWN) == pytest.approx(turned, abs=1e-5)


def test_a_hand_on_its_side_keeps_its_palm_off_the_floor():
    ramp, low = Ramp(CELL, STILL), np.array([0.5, 0, -1])
    assert ramp.inside(low, HAND_DOWN)[2] == pytest.approx(0.005)
    sideways = from_rotvec(np.array([np.pi / 2, 0, 0])) @ HAND_DOWN
    assert ramp.inside(low, sideways)[2] == pytest.approx(0.11)


def test_a_hostile_policy_stays_within_the_limits(rig):
    row = drill_limits(rig, plans=12)
    assert (row["steps"], row["ended"], row["stop"]) == (48, "bad command", None)
    assert 0.08 < row["speed"] <= rig.cell.limits.speed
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

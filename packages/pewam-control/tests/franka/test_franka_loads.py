"""Weights and contacts, which the twin's arm and hand feel through its physics."""

from dataclasses import replace

import numpy as np
import pytest
from pewam_control.franka.envelope import PAYLOAD_KG
from pewam_control.franka.robot import connect
from pewam_control.franka.twin.load_drill import drill_load, go, take_the_cube
from pewam_control.protocols import StopError

RENDERED = False


@pytest.mark.parametrize("heeds_stop", [True, False])
def test_fingers_that_meet_something_are_stopped_or_stop_the_run(rig, heeds_stop):
    if heeds_stop:
        rig.twin.call("inject", fault="hand heeds stop")
    with connect(rig.cell) as robot:
        robot.engage()
        go(robot, rig.twin.keypoints()["cube"].mean(0) - robot.state().position, 0.08)
        robot.hand.want(0.02)
        robot.hand.settle()
    assert rig.twin.call("status")["gripper_stops"] == 1
    assert robot.hand.width == pytest.approx(0.04, abs=0.003)
    if heeds_stop:
        assert robot.halt.fault is None
    else:
        assert "mm and did not close to 23 mm" in robot.halt.fault.detail


@pytest.mark.parametrize(
    ("way", "ending"),
    [("down", "interrupted"), ("still", "success"), ("outward", "torque"), ("up", "reflex")],
)
def test_every_ending_holds_the_heaviest_load_within_10_mm(rig, way, ending):
    row = drill_load(rig, PAYLOAD_KG, way, ending)
    assert row["ok"], row
    assert row["travel_mm"] <= 10


def test_a_load_over_the_limit_stops_the_arm_as_it_is_lifted(rig):
    with connect(rig.cell) as robot:
        robot.engage()
        take_the_cube(rig, robot, 2.6)
        with pytest.raises(StopError, match=r"payload: .* more than 2 kg"):
            go(robot, np.array([0, 0, 0.2]), 0.0)
    status = rig.twin.call("status")
    assert (status["moving"], status["grip_force"]) == (False, 30)
    assert rig.twin.keypoints()["cube"][:, 2].min() < 0.05


def test_hitting_the_table_is_felt_and_each_reflex_is_within_its_joints_rating(rig):
    with connect(replace(rig.cell, low=rig.cell.low - 0.1)) as robot:
        robot.engage()
        thresholds = np.array(rig.twin.call("status")["thresholds"])
        go(robot, np.array([0.08, 0, 0.0]), 0.08)
        assert robot.arm.reading.wrench == pytest.approx(np.zeros(6), abs=0.1)
        with pytest.raises(StopError, match=r"force on the hand|cartesian_reflex"):
            go(robot, np.array([0, 0, -0.2]), 0.08)
    assert rig.twin.call("status")["position"][2] == pytest.approx(0.01, abs=0.005)
    assert (thresholds[:7] < [87, 87, 87, 87, 12, 12, 12]).all()

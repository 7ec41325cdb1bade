"""Ends a run while the hand carries a heavy cube, and measures how far the hand goes on."""

import signal
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pewam_control.franka.faults import halting_on_signals
from pewam_control.franka.robot import Franka, connect
from pewam_control.franka.twin.practice import CUBE
from pewam_control.franka.twin.rig import Rig
from pewam_control.geometry import UP, Array, norm, shorten
from pewam_control.protocols import StopError, Target

__all__ = ["ENDINGS", "WAYS", "drill_load", "go", "take_the_cube"]

WAYS = {"still": np.zeros(3), "down": -UP, "up": UP, "outward": np.array([1.0, 0, 0])}
ENDINGS = ("success", "interrupted", "torque", "reflex")
"""One for each way to stop: asked for, by a signal, by our own limit, and by the robot."""
_STEP, _LIFT, _HELD_MM = 0.015, 0.1, 10.0


def go(robot: Franka, move: Array, opening: float) -> None:
    """In a straight line, as fast as the cell allows."""
    start = robot.state()
    for step in range(1, int(np.ceil(norm(move) / _STEP)) + 1):
        robot.command(Target(start.position + shorten(move, step * _STEP), start.rotation, opening))


def take_the_cube(rig: Rig, robot: Franka, kg: float) -> None:
    rig.twin.call("weigh", entity=0, kg=kg)
    for _ in range(2):
        go(robot, rig.twin.keypoints()["cube"].mean(0) - robot.state().position, 0.08)
        rig.twin.wait(0.2)
    robot.hand.want(0.0)
    robot.hand.settle()


def drill_load(rig: Rig, kg: float, way: str, ending: str, *, fast: bool = False) -> dict[str, Any]:
    """The rig is a `practice_cell`, at its start. `fast` is the most that a cell can allow."""
    limits = replace(rig.cell.limits, speed=0.5, force=60.0) if fast else rig.cell.limits
    twin = rig.twin
    with connect(replace(rig.cell, limits=limits)) as robot, halting_on_signals(robot.halt):
        robot.engage()
        take_the_cube(rig, robot, kg)
        go(robot, _LIFT * UP, 0.0)
        twin.wait(0.4)
        go(robot, 0.045 * WAYS[way], 0.0)
        began = twin.call("time")
        if ending == "interrupted":
            signal.raise_signal(signal.SIGINT)
        elif ending != "success":
            twin.call("inject", fault=ending)
            with suppress(StopError):
                go(robot, _LIFT * WAYS[way] + 0.001 * UP, 0.0)
        robot.arm.close()
    twin.wait(0.5)
    after, status = twin.call("travel", since=began), twin.call("status")
    named = robot.halt.fault.cause if robot.halt.fault else "success"
    travel_mm = round(1000 * after["farthest"], 1)
    slip = float(norm(twin.keypoints()["cube"].mean(0) - status["position"]))
    kept = abs(status["opening"] - CUBE) < 0.003 and slip < CUBE / 4
    return {
        "kg": kg,
        "way": way,
        "ending": named,
        "speed": round(after["speed"], 3),
        "travel_mm": travel_mm,
        "ok": travel_mm <= _HELD_MM and named == ending and kept and not status["moving"],
    }

"""Our own limits on what the arm is measured to do. franky's do not bind its impedance tracker."""

from typing import NamedTuple

import numpy as np

from pewam_control.failure import place
from pewam_control.franka.arm_model import ArmModel
from pewam_control.franka.cell import Cell
from pewam_control.franka.faults import Fault
from pewam_control.geometry import UP, Array, norm

__all__ = ["MOMENT", "MOST_WEIGHT", "PAYLOAD_KG", "Reading", "breach", "torque_limits", "weighed"]

PAYLOAD_KG = 2.0
_GRAVITY = 9.81
MOST_WEIGHT = 1.15 * PAYLOAD_KG * _GRAVITY
"""Newtons. The margin is for the load's inertia and the sensors' error."""
MOMENT = 7.5
"""The most on the hand, in Nm."""
_WRIST_TORQUE = 8.5
"""Nm. The reflex is a third higher, and the wrist's joints are rated 12."""
_LEVER = 0.8
_WEIGHING_S = 0.2
_SINGULAR = 0.03
_JOINT_MARGIN = 0.05


class Reading(NamedTuple):
    """One state of the arm. `time` is the robot's clock, in seconds."""

    time: float
    position: Array
    rotation: Array
    joints: Array
    joint_speeds: Array
    jacobian: Array
    torques: Array
    """What each joint exerts on things outside the arm."""
    mode: str
    """The name of a `franky.RobotMode`."""
    errors: str
    weight: float = 0.0
    """Of what the hand holds, in newtons."""

    @property
    def twist(self) -> Array:
        """The measured one: franky's Cartesian velocity is the commanded one."""
        return np.asarray(self.jacobian @ self.joint_speeds)

    @property
    def wrench(self) -> Array:
        """What the hand exerts. The robot's own estimate is all zeros near a singularity.

        This one loses only the singular direction, and `torques` are supervised too.
        """
        return np.asarray(np.linalg.lstsq(self.jacobian.T, self.torques, _SINGULAR)[0])


def weighed(now: Reading, last: Reading, holding: bool) -> Reading:
    """`now`, with the most that the hand has borne for a while since it took hold."""
    if not holding:
        return now
    share = min((now.time - last.time) / _WEIGHING_S, 1.0)
    return now._replace(weight=last.weight + share * max(float(now.wrench[2]) - last.weight, 0.0))


def torque_limits(cell: Cell) -> Array:
    """For each joint, in Nm. The first is upright, and bears none of the load."""
    force = cell.limits.force
    return np.repeat([_LEVER * force, _LEVER * (force + MOST_WEIGHT), _WRIST_TORQUE], [1, 3, 3])


def breach(reading: Reading, cell: Cell, model: ArmModel) -> Fault | None:
    """The first reason why the arm must not be moving. A NaN fails every comparison."""
    if reading.mode in ("UserStopped", "Guiding"):
        return Fault("user stop", f"the robot's mode is {reading.mode}")
    if reading.errors or reading.mode not in ("Idle", "Move"):
        cause = "late packets" if "communication_constraints" in reading.errors else "reflex"
        return Fault(cause, f"the robot reports {reading.errors or 'the mode ' + reading.mode}")
    if reading.weight > MOST_WEIGHT:
        return Fault("payload", f"what the hand holds pulls down with more than {PAYLOAD_KG:g} kg")
    limits, twist, wrench = cell.limits, reading.twist, reading.wrench
    torques, most_torques = np.abs(reading.torques), torque_limits(cell)
    joint = int((torques / most_torques).argmax())
    force = norm(wrench[:3] - UP * reading.weight)
    for cause, what, value, most, unit in (
        ("force", "the force on the hand", force, limits.force, "N"),
        ("torque", "the moment on the hand", norm(wrench[3:]), MOMENT, "Nm"),
        ("torque", f"the torque on joint {joint + 1}", torques[joint], most_torques[joint], "Nm"),
        ("speed", "the hand's speed", norm(twist[:3]), limits.speed, "m/s"),
        ("speed", "the hand's turn", norm(twist[3:]), limits.turn_speed, "rad/s"),
        ("speed", "a joint's speed", abs(reading.joint_speeds).max(), limits.joint_speed, "rad/s"),
    ):
        if not value <= most:
            return Fault(cause, f"{what} is {value:.3g} {unit}, over the limit of {most:.3g}")
    if not cell.outside(reading.position) <= 0:
        return Fault("left the workspace", f"the hand is at {place(reading.position)}")
    room = model.room(reading.joints)
    if not room.min() >= _JOINT_MARGIN:
        return Fault("joint limit", f"joint {room.argmin() + 1} has {room.min():.2f} rad left")
    return None

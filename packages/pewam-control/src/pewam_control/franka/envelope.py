"""Our own limits on what the arm is measured to do. franky's do not bind its impedance tracker."""

from typing import NamedTuple

import numpy as np

from pewam_control.failure import place
from pewam_control.franka.cell import Cell
from pewam_control.franka.faults import Fault
from pewam_control.geometry import Array, norm

__all__ = ["JOINT_HIGH", "JOINT_LOW", "Reading", "breach", "joint_room"]

# What a Panda and an FR3 can both reach.
JOINT_LOW = np.array([-2.7437, -1.7628, -2.8973, -3.0421, -2.8065, 0.5445, -2.8973])
JOINT_HIGH = np.array([2.7437, 1.7628, 2.8973, -0.1518, 2.8065, 3.7525, 2.8973])
_JOINT_MARGIN = 0.05


class Reading(NamedTuple):
    """One state of the arm. `time` is the robot's clock, in seconds."""

    time: float
    position: Array
    rotation: Array
    joints: Array
    joint_speeds: Array
    jacobian: Array
    force: Array
    mode: str
    """The name of a `franky.RobotMode`."""
    errors: str

    @property
    def twist(self) -> Array:
        """The measured one: franky's Cartesian velocity is the commanded one."""
        return np.asarray(self.jacobian @ self.joint_speeds)


def joint_room(joints: Array) -> Array:
    """Each joint's distance from its nearer limit."""
    return np.asarray(np.minimum(joints - JOINT_LOW, JOINT_HIGH - joints))


def breach(reading: Reading, cell: Cell) -> Fault | None:
    """The first reason why the arm must not be moving. A NaN fails every comparison."""
    if reading.mode in ("UserStopped", "Guiding"):
        return Fault("user stop", f"the robot's mode is {reading.mode}")
    if reading.errors or reading.mode not in ("Idle", "Move"):
        cause = "late packets" if "communication_constraints" in reading.errors else "reflex"
        return Fault(cause, f"the robot reports {reading.errors or 'the mode ' + reading.mode}")
    limits, twist = cell.limits, reading.twist
    for cause, what, value, most, unit in (
        ("force", "the force on the hand", norm(reading.force), limits.force, "N"),
        ("speed", "the hand's speed", norm(twist[:3]), limits.speed, "m/s"),
        ("speed", "the hand's turn", norm(twist[3:]), limits.turn_speed, "rad/s"),
        ("speed", "a joint's speed", abs(reading.joint_speeds).max(), limits.joint_speed, "rad/s"),
    ):
        if not value <= most:
            return Fault(cause, f"{what} is {value:.3g} {unit}, over the cell's {most:g}")
    if not cell.outside(reading.position) <= 0:
        return Fault("left the workspace", f"the hand is at {place(reading.position)}")
    room = joint_room(reading.joints)
    if not room.min() >= _JOINT_MARGIN:
        return Fault("joint limit", f"joint {room.argmin() + 1} has {room.min():.2f} rad left")
    return None

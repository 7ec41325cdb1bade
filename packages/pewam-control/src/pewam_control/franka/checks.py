"""The checks before any motion that concern the hardware. Each says what it found, or raises."""

import numpy as np
from effect_perception.camera import Frame, check_calibration, fit_table

from pewam_control.failure import place
from pewam_control.franka.arm import Arm
from pewam_control.franka.cell import LEAST_GRIP, Cell
from pewam_control.franka.envelope import breach
from pewam_control.franka.hand import Hand
from pewam_control.geometry import Array, about_z, angle, norm
from pewam_control.protocols import SetupError

__all__ = ["arm_is_ready", "hand_is_ready", "table_height", "tool_is_the_hand"]

_PADS, _HAND_YAW = np.array([0.0, 0.0, 0.1034]), -np.pi / 4
_TABLE_ERROR = 0.005


def tool_is_the_hand(arm: Arm) -> str:
    shift, turn = arm.flange_to_hand[:3, 3], arm.flange_to_hand[:3, :3]
    astray = float(angle(turn, about_z(_HAND_YAW)))
    if norm(shift - _PADS) > 0.002 or astray > 0.02:
        raise SetupError(
            f"it is at {place(shift)} from the flange and {np.degrees(astray):.0f} degrees from a "
            f"Franka Hand's, which is at {place(_PADS)}. Choose Franka Hand as the end effector "
            "in Desk, with its default transformation"
        )
    return "the Franka Hand's"


def arm_is_ready(arm: Arm, cell: Cell) -> str:
    reading = arm.reading
    if fault := breach(reading, cell, arm.model):
        raise SetupError(str(fault))
    return f"no errors; the hand is at {place(reading.position)}, inside the workspace"


def hand_is_ready(hand: Hand, cell: Cell) -> str:
    hand.require_homed()
    if hand.holding:
        raise SetupError(
            f"it holds something {1000 * hand.width:.0f} mm wide, which a run would drop. "
            "Take hold of that and run `pewam-franka open`"
        )
    force = cell.limits.grip_force
    weakest = ", the least that it can" * (force == LEAST_GRIP)
    return f"empty; it opens to {1000 * hand.max_width:.0f} mm, and grips with {force:g} N{weakest}"


def table_height(frame: Frame, base_from_camera: Array, cell: Cell) -> float:
    """The calibration must show a level table, and the workspace must not reach under it."""
    height = check_calibration(base_from_camera, fit_table(frame))
    if cell.low[2] < height - _TABLE_ERROR:
        raise SetupError(
            f"it sees the table at z = {height:.3f} m, above the workspace's floor at "
            f"{cell.low[2]:.3f} m. Raise workspace.low, or calibrate again if the camera has moved"
        )
    return height

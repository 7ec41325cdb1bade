"""Checks a description's columns against one another, and against what the video shows.

A wrong description reads without fault and gives wrong labels, so each check is a fact of physics:
fingers close when they are told to, a wrist stays above the table, and a grip is as wide as what
it holds.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from effect_perception import Demonstration
from effect_perception.holds import runs
from pewam_control.geometry import Array, Box, norm, to_rotvec

from pewam_model import ModelError
from pewam_model.importers.description import Description

__all__ = ["ContradictionError", "check_columns", "check_grips", "check_names"]

_LEAST_TRAVEL = 0.005
"""Metres by which the opening must vary to say anything."""
_LONGEST_LAG_S = 1.0
_PALM = 0.08
"""Metres from between the pads to the back of the smallest hand."""
_TABLE_SLACK = 0.02
_APPROACH = 0.04
"""The last metres before a grasp, over which a hand moves the way that it points."""
_STRAIGHT = 20.0
"""Degrees."""
_FASTEST_TURN = 12.0
"""Radians a second."""
_LIFT = 0.04
_GRIP_RANGE = (0.65, 1.5)
"""Of an opening over the width that one camera measured."""
_NAMED_FORMS = {
    "xyzw": "quat_xyzw",
    "wxyz": "quat_wxyz",
    "rxryrz": "rotvec",
    "rollpitchyaw": "euler_xyz",
}
_OTHER_FORM = {
    "quat_xyzw": "quat_wxyz",
    "quat_wxyz": "quat_xyzw",
    "rotvec": "euler_xyz",
    "euler_xyz": "rotvec",
}


class ContradictionError(ModelError):
    """The description cannot be true of the data."""


def check_names(described: Description, features: Mapping[str, Any]) -> bool:
    """Whether the data set's own names for the rotation's numbers confirm `rotation_as`."""
    names = features.get(described.rotation.column, {}).get("names") or []
    names = next(iter(names.values())) if isinstance(names, dict) else names
    indices = described.rotation.indices
    if not all(-len(names) <= index < len(names) for index in indices):
        return False
    own = [str(names[index]).lower() for index in indices]
    ends = "".join(re.sub(r"^q(?=.$)", "", re.split(r"[\W_]", name)[-1]) for name in own)
    stated = _NAMED_FORMS.get(ends)
    # The names of three angles are given so loosely that they refute nothing.
    if len(own) == 4 and stated not in (None, described.rotation_as):
        raise ContradictionError(
            f"meta/info.json names the rotation's numbers {own}: set rotation_as to {stated}"
        )
    return stated == described.rotation_as


def _check_squeeze(described: Description, command: Array, opening: Array, fps: float) -> None:
    if np.ptp(opening) < _LEAST_TRAVEL:
        return
    level = (opening - opening.min()) / np.ptp(opening)
    # Fingers may start anywhere, so only what follows their first opening counts.
    start = int((level > 0.9).argmax())
    wide, narrow = (np.flatnonzero(steps[start:]) + start for steps in (level > 0.9, level < 0.5))
    if not len(narrow):
        return

    def told(lag: int) -> tuple[Array, Array]:
        return command[np.maximum(wide - lag, 0)], command[np.maximum(narrow - lag, 0)]

    lags = range(round(_LONGEST_LAG_S * fps) + 1)
    opened, closed = told(max(lags, key=lambda lag: abs(told(lag)[0].mean() - told(lag)[1].mean())))
    if (opened > 0).mean() < 0.35 and (closed > 0).mean() > 0.5:
        return
    column = described.squeeze
    low, high = ((np.median(each) - column.offset) / column.scale for each in (opened, closed))
    sign = np.sign(high - low)
    fix = f"give it scale {sign:g} and offset {-sign * (low + high) / 2 + 0:.3g}"
    raise ContradictionError(
        f"squeeze must be over 0 only while the gripper is told to close, and its column is "
        f"{low:.3g} while the fingers are open and {high:.3g} while they are closed: "
        + (f"if opening is right, {fix}" if sign else "name the column that commands them")
    )


def _posture(
    described: Description, table: Any, grasps: list[int], fps: float
) -> tuple[str, float]:
    """What is impossible about the hand's rotations, and its degrees off the way that it came."""
    position, rotation, _ = described.hand(table)
    pointing, cosines = rotation[:, :, 2], []
    for step in grasps:
        if len(far := np.flatnonzero(norm(position[:step] - position[step]) > _APPROACH)):
            way = position[step] - position[far[-1]]
            cosines.append(pointing[step] @ way / norm(way))
    askew = float(np.degrees(np.arccos(np.clip(max(cosines, default=0), -1, 1))))
    if (position - _PALM * pointing)[:, 2].min() < described.table_z:
        return "the hand comes up through the table", askew
    turns = norm(to_rotvec(rotation[1:] @ rotation[:-1].swapaxes(1, 2)))
    if turns.max(initial=0) > max(_FASTEST_TURN / fps, 0.8):
        return f"the hand turns {np.degrees(turns.max()):.0f} degrees in one step", askew
    return "", askew


def check_columns(described: Description, table: Any, fps: float, *, confirmed: bool) -> None:
    """For one episode. `confirmed` is what `check_names` gave."""
    stored = described.rotation.read(table)
    if stored.shape[1] == 4 and np.abs(norm(stored) - 1).max() > 0.05:
        raise ContradictionError("the rotation is no unit quaternion: check its indices")
    if np.abs(stored).max() > 4 * np.pi:
        raise ContradictionError("the rotation is in degrees: give it scale 0.0174533")
    position, _, opening = described.hand(table)
    command = described.squeeze.read(table)[:, 0]
    _check_squeeze(described, command, opening, fps)
    grasps, other = [first for first, _ in runs(command > 0)], _OTHER_FORM[described.rotation_as]
    if (depth := described.table_z - position[:, 2].min()) > _TABLE_SLACK:
        raise ContradictionError(
            f"the fingers go {depth:.3f} m into the table: check table_z, position and hand_offset"
        )
    fault, askew = _posture(described, table, grasps, fps)
    rival_fault, rival = _posture(replace(described, rotation_as=other), table, grasps, fps)
    if not fault and not confirmed and not rival_fault and rival < _STRAIGHT < askew - rival:
        raise ContradictionError(
            f"read as {described.rotation_as}, the hand comes {askew:.0f} degrees askew onto what "
            f"it takes, and read as {other} it comes straight: change rotation_as or, if it is "
            "right, name the numbers in meta/info.json (qx to qw; rx, ry, rz; or roll, pitch, yaw)"
        )
    if fault:
        fix = f"try rotation_as {other}" if not rival_fault else "its z must point out of the palm"
        raise ContradictionError(f"read as {described.rotation_as}, {fault}: {fix}")


def check_grips(seen: Demonstration, held: Demonstration | None) -> None:
    """`seen` is from the video alone, and `held` has the robot's pinches added."""
    steps: dict[str, list[int]] = {}
    for step, hand in enumerate(held.hand if held else ()):
        if hand.touches:
            steps.setdefault(hand.touches[0].entity, []).append(step)
    for name, track in seen.tracks.items():
        heights = track[:, :, 2].mean(1)
        if name not in steps and heights.max() > max(heights[0], heights[-1]) + _LIFT:
            raise ContradictionError(
                f"in the video {name!r} is lifted, and by the columns the fingers never close on "
                "it: check position, hand_offset, squeeze, opening and the calibration"
            )
    for name, (first, *_) in steps.items():
        if held is None or (tips := held.hand[first].fingertips) is None:
            continue
        box, shape = Box.of(held.tracks[name][first]), held.entities[name].shape
        opening, middle = float(norm(tips[1] - tips[0])), box.to_own(tips.mean(0))
        across = np.abs((tips[1] - tips[0]) @ box.rotation) / opening
        width = (
            2 * (box.half / np.maximum(across, 1e-6)).min() if shape == "box" else 2 * box.half[0]
        )
        # A rim, a handle or a bottle's neck is narrower than the box round the whole.
        whole = shape == "box" or (shape == "cylinder" and middle[2] < 0.3 * box.half[2])
        narrow = whole and abs(middle @ across) < width / 4 and opening < _GRIP_RANGE[0] * width
        if narrow or opening > _GRIP_RANGE[1] * 2 * box.half[:2].max():
            raise ContradictionError(
                f"the fingers hold {name!r} {1000 * opening:.0f} mm apart, and in the video it is "
                f"{1000 * width:.0f} mm wide: opening must be the whole gap in metres, not one "
                "finger's travel. Check its scale, and hand_turn_degrees"
            )

"""Depth as it is stored: its unit, its checks, and its way into the colour camera."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np

from effect_perception.camera import Frame, Intrinsics, transformed
from effect_perception.demonstration import Array
from effect_perception.errors import InputError, require
from effect_perception.sources.alignment import misalignment

__all__ = ["check_depth", "in_metres", "registered", "unit_of_scale", "usual_units"]

_NEAREST, _FARTHEST = 0.1, 3.5
"""Metres between which a table top's median depth lies."""
_USUAL = {1.0: "metres", 0.001: "millimetres", 0.00025: "an L515", 0.0002: "TUM", 0.0001: "a D405"}


def in_metres(stored: Array, unit: float) -> Array:
    """With 0 for each way of saying that there is no depth."""
    metres = np.multiply(stored, np.float32(unit), dtype=np.float32)
    known = stored != 65535 if stored.dtype.kind == "u" else np.isfinite(metres) & (metres > 0)
    metres[~known] = 0
    return np.asarray(metres)


def _median(depth: Array) -> float:
    return float(np.median(depth[depth > 0])) if depth.any() else 0.0


def usual_units(stored: Array) -> str:
    """What to tell a user who must choose the unit."""
    median = _median(in_metres(stored, 1))
    units = [unit for unit in _USUAL if _NEAREST < median * unit < _FARTHEST] or list(_USUAL)
    listed = ", ".join(f"{unit:g} for {_USUAL[unit]}" for unit in units)
    return f"Its median is stored as {median:g}. Give --depth-unit in metres: {listed}."


def unit_of_scale(scale: float, stored: Array) -> float:
    """Metres a count, from a `depth_scale`.

    That is metres a count to RealSense, counts a metre to Open3D, and millimetres a count to BOP.
    They differ a hundredfold or more, so at most one gives a table top.
    """
    distance, middle = _median(in_metres(stored, 1)) or 1000, np.sqrt(_NEAREST * _FARTHEST)
    return min(
        scale, 1 / scale, scale / 1000, key=lambda unit: abs(np.log(distance * unit / middle))
    )


def check_depth(source: Path, frames: Sequence[Frame], unit: float) -> None:
    """Raises `InputError` unless these frames show a table top, with depth aligned to colour."""
    seen = [frame for frame in frames if frame.depth.any()]
    if not seen:
        raise InputError(f"The depth in {source} is empty. Record it again, or add --no-depth.")
    if not _NEAREST < (distance := _median(seen[0].depth)) < _FARTHEST:
        raise InputError(
            f"With a depth unit of {unit:g} m, the scene in {source} is {distance:.3g} m away, "
            f"which is no table top. {usual_units(seen[0].depth / unit)}"
        )
    if shift := misalignment(seen):
        raise InputError(
            f"The depth in {source} is not aligned to colour: its edges lie about {shift:.0f} "
            "pixels from the colour's. Save depth that is registered to the colour camera "
            "(rs.align, or ROS's aligned_depth_to_color), or add --no-depth."
        )


def registered(depth: Array, own: Intrinsics, color_from_depth: Array, lens: Intrinsics) -> Array:
    """Depth that was taken through the lens `own`, as the colour camera would have seen it."""
    cv2 = require("cv2", "video")
    known = depth > 0
    points = transformed(color_from_depth.astype(np.float32), own.rays[known] * depth[known, None])
    # Each point covers a square of pixels, so that none shows through between its neighbours.
    side = ceil(1.1 * max(lens.fx / own.fx, lens.fy / own.fy))
    x, y = np.floor(lens.project(points) + 1 - side / 2).astype(int).T
    inside = (x >= 0) & (x < lens.width) & (y >= 0) & (y < lens.height) & (points[:, 2] > 0)
    nearest = np.full(lens.height * lens.width, far := np.float32(1e9))
    np.minimum.at(nearest, (y * lens.width + x)[inside], points[inside, 2])
    square, corner = np.ones((side, side), np.uint8), (side - 1, side - 1)
    nearest = cv2.erode(nearest.reshape(lens.height, lens.width), square, anchor=corner)
    return np.where(nearest < far, nearest, np.float32(0))

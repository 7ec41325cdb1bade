"""Widens a carry's near misses. A person skims past things, but the next layout will differ."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array
from effect_perception.paths import SPACING, tidy
from effect_perception.poses import Poses, unit

__all__ = ["cleared", "lined_up"]

_MARGIN = 0.025
_FADE = int(2 * _MARGIN / SPACING) + 1
_INSIDE = -0.005
"""A box that the entity went this far into is hollow there, so it says nothing about room."""
_TURNS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_CIRCLE = np.stack([np.cos(_TURNS), np.sin(_TURNS)], axis=1)


def _outline(track: Poses, *, is_round: bool) -> Array:
    """Points on the entity's sides, shape (frames, points, 3)."""
    ring = _CIRCLE if is_round else _CIRCLE / np.abs(_CIRCLE).max(1, keepdims=True)
    own = np.array([[x, y, z] for x, y in ring for z in (-1, 0, 1)]) * track.half
    return np.asarray(track.centre[:, None] + own @ track.axes.swapaxes(1, 2))


def _escape(outline: Array, box: Poses) -> Array:
    """For each frame, the shift that leaves the margin to one box."""
    own = box.to_own(outline)
    excess = np.abs(own) - box.half
    frames, nearest = np.arange(len(own)), excess.max(-1).argmin(1)
    own, excess = own[frames, nearest], excess[frames, nearest]
    gap = excess.max(-1)
    away = unit(np.sign(own) * np.maximum(excess - gap[:, None] + 0.005, 0))
    away = away @ box.axes.T
    away[:, 2] = np.maximum(away[:, 2], 0)
    # The ends stay put, and so does any stretch inside the box. The margin grows away from them.
    pinned = gap < _INSIDE
    pinned[[0, -1]] = True
    cone = np.abs(np.arange(-_FADE, _FADE + 1)) * SPACING / 2
    pins = np.where(pinned, np.clip(gap, 0, _MARGIN), _MARGIN)
    wanted = (sliding_window_view(np.pad(pins, _FADE, "edge"), len(cone)) + cone).min(1)
    return np.asarray(away * (np.maximum(wanted - gap, 0) * ~pinned)[:, None])


def cleared(track: Poses, obstacles: Sequence[Poses], *, is_round: bool) -> Poses:
    """The evenly spaced track, moved sideways or up where it passes close to an obstacle."""
    outline = _outline(track, is_round=is_round)
    shifts = np.array([np.zeros_like(track.centre), *(_escape(outline, box) for box in obstacles)])
    shift = gaussian_filter1d(shifts.max(0) + shifts.min(0), 1.0, axis=0)
    shift[[0, -1]] = 0
    return tidy(Poses(track.centre + shift, track.axes, track.half)) if shift.any() else track


def lined_up(track: Poses, container: Poses, obstacles: Sequence[Poses]) -> Poses:
    """If the track is lowered into the container, it is square over its end before it enters."""
    end = track[-1]
    above = track.centre[:, 2] - end.reach - container.centre[2] - container.reach
    if above[-1] > -0.03 or not (above > 0).any():
        return track
    entry = np.flatnonzero(above > 0)[-1]
    if np.linalg.norm((track.centre[entry] - end.centre)[:2]) > 0.05:
        return track
    share = np.clip((np.arange(len(track)) - entry + 9) / 7, 0, 1)[:, None]
    share[0] = 0
    turn = Rotation.from_rotvec(share * track.turn_to(end)).as_matrix()
    square = track.moved(turn, track.centre, share * (end.centre - track.centre) * [1, 1, 0])
    descent = square[max(entry - 9, 0) :].keypoints()
    return tidy(square) if all(box.gap(descent) > 0 for box in obstacles) else track

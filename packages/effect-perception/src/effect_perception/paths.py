"""Turns timed poses into a track: evenly spaced, smooth, and free of hesitation."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation, Slerp

from effect_perception.demonstration import Array
from effect_perception.poses import Poses

__all__ = ["SPACING", "blend", "join", "level", "tidy"]

SPACING = 0.01
"""Metres between frames, where a radian counts as `_METRES_PER_RADIAN`."""
_METRES_PER_RADIAN = 0.1
_LARGEST_WOBBLE = 0.04
_LONGEST_WOBBLE = 2000
"""In frames. It bounds the search, whose time would grow as the square of a hold's length."""
_LARGEST_SWAY = np.radians(45)
_SMOOTHING_FRAMES = 1.5


def join(*pieces: Poses) -> Poses:
    centres = np.concatenate([piece.centre.reshape(-1, 3) for piece in pieces])
    axes = np.concatenate([piece.axes.reshape(-1, 3, 3) for piece in pieces])
    return Poses(centres, axes, pieces[0].half)


def _places(poses: Poses) -> Array:
    """Vectors whose plain distances measure shift and turn together."""
    turns = poses.axes.reshape(-1, 9) * _METRES_PER_RADIAN / np.sqrt(2)
    return np.concatenate([poses.centre, turns], axis=1)


def _arc(places: Array) -> Array:
    return np.append(0.0, np.cumsum(np.linalg.norm(np.diff(places, axis=0), axis=1) + 1e-9))


def _resample(poses: Poses) -> Poses:
    arc = _arc(_places(poses))
    stations = np.linspace(0, arc[-1], int(np.ceil(arc[-1] / SPACING)) + 1)
    centres = np.stack([np.interp(stations, arc, column) for column in poses.centre.T], axis=1)
    return Poses(
        centres, Slerp(arc, Rotation.from_matrix(poses.axes))(stations).as_matrix(), poses.half
    )


def _without_wobbles(poses: Poses) -> Poses:
    """Skips wherever the path comes back to a pose without having gone far from it."""
    places, kept = _places(poses), [0]
    while (here := kept[-1]) < len(places) - 1:
        away = np.linalg.norm(places[here + 1 : here + _LONGEST_WOBBLE] - places[here], axis=1)
        returns = (away < SPACING) & (np.maximum.accumulate(away) < _LARGEST_WOBBLE)
        kept.append(here + 1 + int(np.flatnonzero(returns).max(initial=0)))
    return poses[kept]


def _smooth(poses: Poses) -> Poses:
    # Reflecting through the end points keeps them, and the directions there, as they are.
    margin = int(4 * _SMOOTHING_FRAMES) + 1
    padded = np.pad(
        poses.keypoints(), [(margin, margin), (0, 0), (0, 0)], "reflect", reflect_type="odd"
    )
    smooth = Poses.fit(gaussian_filter1d(padded, _SMOOTHING_FRAMES, axis=0)[margin:-margin])
    return Poses(smooth.centre, smooth.axes, poses.half)


def level(poses: Poses) -> Poses:
    """Without its swaying, unless it tips so far that the tipping must have been meant."""
    ups = poses.axes[:, 2]
    if (ups @ ups[0]).min() < np.cos(_LARGEST_SWAY):
        return poses
    return Poses(poses.centre, poses[0].yaw_to(poses) @ poses.axes[0], poses.half)


def tidy(poses: Poses) -> Poses:
    """The same path from the same start to the same end."""
    return _resample(_smooth(_resample(_without_wobbles(poses))))


def blend(poses: Poses, start: Poses, end: Poses) -> Poses:
    """The path bent to have these ends. It bends as it travels sideways, so lifts stay vertical."""
    sideways = _arc(poses.centre[:, :2]) + 0.05 * _arc(_places(poses))
    share = (sideways / sideways[-1])[:, None]
    shift = (1 - share) * (start.centre - poses.centre[0]) + share * (end.centre - poses.centre[-1])
    turn = (1 - share) * poses[0].turn_to(start) + share * poses[-1].turn_to(end)
    return poses.moved(Rotation.from_rotvec(turn).as_matrix(), poses.centre, shift)

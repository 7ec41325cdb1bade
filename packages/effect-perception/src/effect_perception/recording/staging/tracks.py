"""A fitted path as a track that a robot can follow."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array
from effect_perception.paths import blend, join, tidy
from effect_perception.poses import UP, Poses, swing

__all__ = ["carried", "nearest_twin", "pushed", "tipped"]

_CLEARANCE = 0.025
_SURFACE = np.array([p for p in product(np.linspace(-1, 1, 5), repeat=3) if np.abs(p).max() == 1])
_SYMMETRIES = np.array(
    [
        turn
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3))
        if np.linalg.det(turn := np.eye(3)[list(order)] * signs) > 0
    ]
)


def nearest_twin(box: Poses, axes: Array, *, is_round: bool) -> Poses:
    """Of the poses in which the box looks the same, the one nearest to these axes."""
    if is_round:
        own = box.axes[:, 2] * np.sign(box.axes[:, 2] @ axes[:, 2])
        return Poses(box.centre, swing(axes[:, 2], own) @ axes, box.half)
    change = np.abs(np.abs(_SYMMETRIES) @ box.half - box.half) / box.half
    # Its footprint is known roughly, but it must stand as high as it did.
    twins = box.axes @ _SYMMETRIES[change.max(1) < 0.25]
    twin = Poses(box.centre, twins[(twins * axes).sum((1, 2)).argmax()], box.half)
    return Poses(box.centre + UP * (twin.reach - box.reach), twin.axes, box.half)


def _needed_lift(track: Poses, obstacles: Sequence[Poses]) -> Array:
    """For each frame, how far it must rise to clear the table and all that it is over."""
    points = track.centre[:, None] + _SURFACE * track.half @ track.axes.swapaxes(1, 2)
    floors = np.zeros(points.shape[:2])
    for box in obstacles:
        level = np.concatenate([points[..., :2], np.full((*floors.shape, 1), box.centre[2])], -1)
        over = (np.abs(box.to_own(level)) < box.half + 0.6 * _CLEARANCE).all(-1)
        floors = np.maximum(floors, over * (box.centre[2] + box.reach))
    return np.asarray((floors + _CLEARANCE - points[..., 2]).max(1).clip(0))


def _turning(centres: Array, start: Poses, end: Poses) -> Poses:
    """Through these centres from one pose to the other, turning evenly on the way."""
    path = Poses(centres, np.broadcast_to(start.axes, (len(centres), 3, 3)), start.half)
    return blend(path, start, end)


def _cleared(track: Poses, obstacles: Sequence[Poses], *, lands: bool) -> Poses:
    """Raised over the obstacles. It leaves and reaches a rest straight up and down."""
    lift = maximum_filter1d(_needed_lift(track, obstacles), 7, mode="nearest")
    lift = gaussian_filter1d(lift, 1.0, mode="nearest")
    raised = Poses(track.centre + lift[:, None] * UP, track.axes, track.half)
    return tidy(join(track[0], raised, *[track[-1]] * lands))


def carried(
    centres: Array, start: Poses, end: Poses, obstacles: Sequence[Poses], *, lands: bool
) -> Poses:
    path = _turning(centres, start, end)
    # Near a rest, a hand fumbles and the fit is least sure.
    away = [np.linalg.norm((path.centre - pose.centre)[:, :2], axis=1) for pose in (start, end)]
    path = join(start, path[np.minimum(*away) > 0.03], end)
    return _cleared(tidy(path), obstacles, lands=lands)


def tipped(
    seen: Poses, start: Poses, end: Poses, obstacles: Sequence[Poses], *, lands: bool
) -> Poses:
    """Into or out of a pour: it turns about one axis, as fast as it was seen to tilt."""
    tilts = np.maximum.accumulate(np.arccos((seen.axes[:, 2] @ seen.axes[0, 2]).clip(-1, 1)))
    share = (tilts + 1e-3 * np.arange(len(tilts)))[:, None]
    turns = Rotation.from_rotvec(share / share[-1] * start.turn_to(end)).as_matrix()
    path = blend(Poses(seen.centre, turns @ start.axes, start.half), start, end)
    return _cleared(tidy(path), obstacles, lands=lands)


def pushed(seen: Poses, start: Poses, end: Poses) -> Poses:
    """Along its support, which its lowest corner never leaves."""
    path = tidy(_turning(gaussian_filter1d(seen.centre, 1.0, axis=0, mode="nearest"), start, end))
    floor = np.linspace(start.centre[2] - start.reach, end.centre[2] - end.reach, len(path))
    return Poses(np.column_stack([path.centre[:, :2], floor + path.reach]), path.axes, path.half)

"""Where a parallel gripper can take hold of a shape, or push it."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from effect_spec.program import HOLLOW, ROUND

from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses, unit

__all__ = ["WIDEST", "Pinch", "across", "behind", "chosen", "crowding", "pinches_of"]

WIDEST = 0.072
"""The widest pinch, which leaves an 8 cm gripper room to close in."""
_DEPTH, _RIM_DEPTH, _SHALLOW = 0.025, 0.016, 0.01
_PUSHER_WIDTH, _PUSHER_HEIGHT = 0.04, 0.016
_BEARINGS = np.array([(np.cos(t), np.sin(t), 0) for t in np.arange(12) * np.pi / 6])
_HAND = np.array(
    [
        *product((0.0,), np.linspace(-0.054, 0.054, 15), (-0.006, 0.02)),
        *product((-0.025, 0.025), np.linspace(-0.1, 0.1, 15), (0.04, 0.07)),
    ]
)
"""Points on an open hand: across its fingers, along their closing, and up from the pinch."""


class Pinch(NamedTuple):
    middle: Array
    span: Array
    """From one finger to the other."""
    feature: str = "narrower side"
    depth: float = _DEPTH

    @property
    def width(self) -> float:
        return float(np.linalg.norm(self.span))


def _level_sides(box: Poses) -> Array:
    """Its two axes that are not upright, the narrower first."""
    level = np.abs(box.axes[2]) < np.abs(box.axes[2]).max()
    return np.asarray(np.where(level, box.half, np.inf).argsort(kind="stable")[:2])


def across(box: Poses, side: int | None = None) -> Pinch:
    """From above, across a level side: by default the narrowest."""
    side = int(_level_sides(box)[0]) if side is None else side
    middle = box.centre + UP * max(float(box.reach) - _DEPTH, 0.0)
    return Pinch(middle, 2 * box.half[side] * box.axes[:, side])


def behind(box: Poses, travel: Array, *, is_round: bool, free: bool) -> Pinch:
    """Two fingertips on the side that faces away from the travel."""
    own = np.abs(box.axes.T @ travel)
    depth = box.half[0] if is_round else (box.half / np.maximum(own, 1e-9)).min()
    middle = box.centre - depth * travel
    if free:
        middle[2] += min(_PUSHER_HEIGHT - float(box.reach), 0.008)
    return Pinch(middle, min(_PUSHER_WIDTH, float(box.half[:2].min())) * np.cross(UP, travel))


def pinches_of(box: Poses, shape: str, wall: float | None) -> Iterator[Pinch]:
    """Those that fit the gripper."""
    upright = box.axes[2, 2] > 0.9
    sides = [across(box, int(side)) for side in _level_sides(box)]
    if shape in ROUND and upright:
        sides = [sides[0]._replace(span=sides[0].width * way) for way in _BEARINGS[:6]]
    rise = UP * max(min(float(box.reach), _DEPTH) - _SHALLOW, 0)
    sides += [pinch._replace(middle=pinch.middle + rise, depth=_SHALLOW) for pinch in sides]
    yield from (pinch for pinch in sides if pinch.width <= WIDEST)
    if shape in HOLLOW and upright and wall and box.half[:2].min() > 0.02:
        height = UP * max(box.half[2] - _RIM_DEPTH, wall - box.half[2] + 0.004)
        for way in _BEARINGS[:: 1 if shape in ROUND else 3]:
            middle = box.from_own(way * (box.half - wall / 2) + height)
            yield Pinch(middle, wall * box.axes @ way, "rim")


def crowding(pinch: Pinch, ends: Poses, around: Sequence[Poses]) -> float:
    """Metres by which the open hand lacks room among these boxes, summed over the poses."""
    closing = unit(pinch.span)
    hand = ends[0].to_own(pinch.middle + _HAND @ np.array([np.cross(closing, UP), closing, UP]))
    gaps = [box.gap(ends[i].from_own(hand)) for i in range(len(ends)) for box in around]
    return float(np.sum((0.008 - np.array(gaps)).clip(0, 0.02)))


def chosen(
    pinches: Sequence[Pinch],
    ends: Poses,
    around: Sequence[Poses],
    fingers: Array | None,
    closing: Array | None,
) -> Pinch:
    """The one with room that is nearest to the person's fingers, and to closing along this line."""

    def cost(pinch: Pinch) -> float:
        away = 0.0 if fingers is None else np.linalg.norm(pinch.middle - fingers)
        askew = 0.0 if closing is None else 1 - abs(unit(pinch.span) @ closing)
        # Far from its centre a thing twists in the fingers, and near its top it slips from them.
        lever = np.linalg.norm((pinch.middle - ends.centre[0])[:2])
        unsure = lever + 0.2 * pinch.width - pinch.depth
        return float(10 * crowding(pinch, ends, around) + 0.5 * away + 0.1 * askew + unsure)

    return min(pinches, key=cost)

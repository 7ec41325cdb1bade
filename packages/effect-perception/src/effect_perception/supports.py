"""Finds the entity that another one ends on or in."""

from collections.abc import Iterable

import numpy as np

from effect_perception.motion import Motion

__all__ = ["support_of"]

_MARGIN = 0.01
_LEVEL = 0.003
_GAP = 0.02
"""The most that an entity's box may float above its support's."""


def support_of(moved: Motion, others: Iterable[Motion], frame: int) -> Motion | None:
    """Of the boxes that hold the entity or lie just under it, the smallest."""
    pose = moved.poses[frame]
    found = []
    for other in others:
        box = other.poses[frame]
        # The point of the entity's vertical axis that is nearest to the other's mid-height.
        probe = pose.centre.copy()
        probe[2] = np.clip(box.centre[2], probe[2] - pose.reach - _GAP, probe[2])
        is_under = box.centre[2] - box.reach < pose.centre[2]
        if is_under and (np.abs(box.to_own(probe)) < box.half + _MARGIN).all():
            gap = pose.centre[2] - pose.reach - box.centre[2] - box.reach
            found.append((max(gap, 0.0), float(box.half.prod()), other))
    nearest = [item for item in found if item[0] < min(gap for gap, *_ in found) + _LEVEL]
    return min(nearest, key=lambda item: item[1])[2] if nearest else None

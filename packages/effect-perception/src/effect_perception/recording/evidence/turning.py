"""How far an entity has turned in the picture, by its mask and its colours."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from effect_perception.demonstration import Array
from effect_perception.recording.evidence.masks import Patch

__all__ = ["Turns", "thumbnail", "turn_between"]

_SIDE = 40
_TURNS = np.radians(np.arange(-180, 180, 4))


class Turns(NamedTuple):
    angles: Array
    """Clockwise."""
    trust: Array
    period: Array
    """Half a turn, where its two ends look alike."""

    def off(self, angles: Array) -> Array:
        """How far these angles (..., views) are from them."""
        return np.asarray((angles - self.angles + self.period / 2) % self.period - self.period / 2)


def thumbnail(patch: Patch, color: Array) -> Array:
    """Its colours and its mask as RGBA, with its centroid in the middle and a set area."""
    inside = patch.inside.view(np.uint8)
    zoom, moments = 0.4 * _SIDE / np.sqrt(patch.area), cv2.moments(inside)
    shift = _SIDE / 2 - zoom * np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    picture = cv2.blur(
        np.dstack([color[patch.window.area], 255 * inside]), (max(int(1 / zoom), 1),) * 2
    )
    return np.asarray(
        cv2.warpAffine(picture, np.column_stack([zoom * np.eye(2), shift]), (_SIDE, _SIDE))
    )


def turn_between(start: Array, later: Sequence[Array]) -> Turns:
    """From the start to each later thumbnail."""
    turns = (cv2.getRotationMatrix2D((_SIDE / 2,) * 2, -np.degrees(turn), 1) for turn in _TURNS)
    turned = np.array([cv2.warpAffine(start, turn, (_SIDE, _SIDE)) for turn in turns], np.int16)
    overlaps, likeness = np.zeros((2, len(later), len(_TURNS)))
    for row, seen in enumerate(later):
        a, b = turned[..., 3] > 127, seen[..., 3] > 127
        both = (a & b).sum((1, 2)).clip(1)
        overlaps[row] = both / (a | b).sum((1, 2)).clip(1)
        apart = np.abs(turned[..., :3] - seen[..., :3]).max(-1).clip(0, 80) / 80
        likeness[row] = overlaps[row] - 0.4 * (apart * (a & b)).sum((1, 2)) / both
    best = (likeness - 0.015 * np.abs(_TURNS)).argmax(1)
    lead = likeness.max(1) - np.quantile(likeness, 0.7, axis=1)
    opposite = np.roll(likeness, len(_TURNS) // 2, 1)[np.arange(len(best)), best]
    trust = ((overlaps.max(1) - 0.6) / 0.15).clip(0, 1) * ((lead - 0.04) / 0.1).clip(0, 1)
    return Turns(_TURNS[best], trust, np.pi * (1 + (likeness.max(1) - opposite > 0.06)))

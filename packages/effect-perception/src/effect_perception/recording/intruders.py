"""What a segmenter wrongly takes into an entity's mask."""

import numpy as np

from effect_perception.camera import Image
from effect_perception.demonstration import Array
from effect_perception.recording.colours import Colours
from effect_perception.recording.masks import Window, changed, grown, has_edge, share

__all__ = ["Intruders"]


class Intruders:
    def __init__(self, first: Image, mask: Array) -> None:
        self._first, self._there, self._colours = first, mask, Colours(first.color, mask)

    def neighbours(self, mask: Array, now: Image, window: Window) -> Array:
        """What the mask has taken in of a thing that has stood there since the first frame."""
        first, there = self._first, self._there
        old = grown(grown(mask & ~grown(there, 3) & ~changed(first, now, window), -1), 1)
        # Something as plain as the table changes little either, but had no outline there before.
        if share(old, mask) > 0.1 and has_edge(
            first.color, grown(old, 2) & mask & ~grown(mask, -1)
        ):
            return grown(old, 1)
        return np.zeros_like(mask)

    def fingers(self, mask: Array, now: Image, window: Window, size: float, area: float) -> Array:
        """What the mask has taken in of the hand, whose other parts give its colours."""
        beside = grown(mask, round(size / 2)) & ~grown(mask, 2)
        hand = beside & changed(self._first, now, window) & ~grown(self._there, 2)
        if hand.sum() < 0.1 * area:
            return np.zeros_like(mask)
        return grown(grown(mask & self._colours.foreign(now.color, window, hand), -1), 2)

"""Tells an object's pixels from those of the hand and the table by their colour."""

import cv2
import numpy as np

from effect_perception.demonstration import Array
from effect_perception.recording.masks import Window, grown, pixels_of

__all__ = ["Colours"]

_BINS = (8, 64, 64)


def _bins(color: Array) -> Array:
    lab = cv2.cvtColor(color, cv2.COLOR_RGB2Lab).astype(np.int32)
    return np.asarray((lab[..., 0] >> 5 << 12) | (lab[..., 1] >> 2 << 6) | (lab[..., 2] >> 2))


class Colours:
    """Histograms in Lab, coarse in lightness, of a mask and of its surroundings."""

    def __init__(self, color: Array, mask: Array) -> None:
        area = Window.around(pixels_of(mask), mask.shape, 24).area
        bins, inner = _bins(color[area]), grown(mask[area], -1)
        self._own, self._around = (
            np.bincount(bins[where], minlength=np.prod(_BINS)) / max(where.sum(), 1)
            for where in (inner, ~grown(mask[area], 2))
        )

    def _where(self, chosen: Array, color: Array, window: Window) -> Array:
        mask = np.zeros(color.shape[:2], bool)
        mask[window.area] = chosen[_bins(color[window.area])]
        return mask

    def like(self, color: Array, window: Window) -> Array:
        """The pixels that have one of the object's main colours."""
        return self._where(self._own > 0.02, color, window)

    def possible(self, color: Array, window: Window) -> Array:
        """The pixels whose colour is not more usual round the object than on it."""
        return self._where(self._own >= self._around, color, window)

"""Tells an object's pixels from those of the hand and the table by their colour."""

from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import maximum_filter

from effect_perception.demonstration import Array
from effect_perception.recording.masks import Window, grown, pixels_of

__all__ = ["Colours"]

_BINS = (8, 64, 64)


def _bins(color: Array) -> Array:
    lab = cv2.cvtColor(color, cv2.COLOR_RGB2Lab).astype(np.int32)
    return np.asarray((lab[..., 0] >> 5 << 12) | (lab[..., 1] >> 2 << 6) | (lab[..., 2] >> 2))


def _histogram(bins: Array) -> Array:
    return np.bincount(bins, minlength=np.prod(_BINS)) / max(len(bins), 1)


class Colours:
    """Histograms in Lab, coarse in lightness, of a mask and of its surroundings."""

    def __init__(self, color: Array, mask: Array) -> None:
        area = Window.around(pixels_of(mask), mask.shape, 24).area
        bins = _bins(color[area])
        self._own = _histogram(bins[grown(mask[area], -1)])
        self._around = _histogram(bins[~grown(mask[area], 2)])

    @cached_property
    def _in_any_light(self) -> Array:
        return np.asarray(maximum_filter(self._own.reshape(_BINS), (5, 3, 3)).ravel())

    def foreign(self, color: Array, window: Window, newcomer: Array) -> Array:
        """The pixels that have a colour of what is in the mask `newcomer`, and none of its own."""
        theirs = _histogram(_bins(color[window.area])[newcomer[window.area]])
        return self._where(self._in_any_light < 0.1 * theirs, color, window)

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

"""Brings HDR video (ITU-R BT.2100) to the sRGB that the segmenter was trained on."""

from functools import cache

import numpy as np

from effect_perception.demonstration import Array
from effect_perception.errors import require

__all__ = ["HDR_TRANSFERS", "to_srgb"]

HDR_TRANSFERS = _PQ, _HLG = 16, 18
"""As ITU-T H.273 numbers them."""
_WHITE_NITS = 203
_KNEE = 0.75
"""Above this share of white, highlights are compressed rather than clipped."""
_STEPS_TO_WHITE = 8192
_BT709_FROM_BT2020 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def _nits(signal: Array, transfer: int) -> Array:
    if transfer == _PQ:
        power = signal ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
        return np.asarray(10000 * ratio ** (8192 / 1305))
    high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    # A 1000-nit display's gamma. It is taken channel by channel, so that it fits in a table.
    return np.asarray(1000 * np.where(signal <= 0.5, signal**2 / 3, high) ** 1.2)


@cache
def _tables(transfer: int) -> tuple[Array, Array]:
    """From a byte of the signal to 16 bits of light, and from those to a byte of sRGB."""
    light = _nits(np.arange(256) / 255, transfer) / _WHITE_NITS * _STEPS_TO_WHITE
    linear = np.arange(1 << 16) / _STEPS_TO_WHITE
    over = np.maximum(linear - _KNEE, 0)
    shown = np.minimum(linear, _KNEE) + (1 - _KNEE) * over / (over + 1 - _KNEE)
    srgb = np.where(shown < 0.0031308, 12.92 * shown, 1.055 * shown ** (1 / 2.4) - 0.055)
    return np.rint(light).clip(0, 65535).astype(np.uint16), np.rint(255 * srgb).astype(np.uint8)


def to_srgb(signal: Array, transfer: int) -> Array:
    """RGB bytes (height, width, 3) with BT.2020's primaries, to sRGB bytes."""
    cv2 = require("cv2", "video")
    to_light, to_byte = _tables(transfer)
    light = cv2.transform(cv2.LUT(signal, to_light), _BT709_FROM_BT2020)
    return np.asarray(to_byte[light])

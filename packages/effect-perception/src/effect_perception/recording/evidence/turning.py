"""How far a mask has turned in the picture, which an object with no texture still shows."""

import cv2
import numpy as np

from effect_perception.demonstration import Array
from effect_perception.recording.evidence.masks import Patch

__all__ = ["turn_between"]

_SIDE = 64
_TURNS = np.radians(np.arange(-120, 121, 4))


def _normalised(patch: Patch, turn: float = 0.0) -> Array:
    """Turned, with its centroid in the middle and a set area."""
    inside = patch.inside.view(np.uint8)
    zoom, moments = 0.36 * _SIDE / np.sqrt(patch.area), cv2.moments(inside)
    matrix = zoom * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    shift = _SIDE / 2 - matrix @ (moments["m10"], moments["m01"]) / moments["m00"]
    return np.asarray(cv2.warpAffine(inside, np.column_stack([matrix, shift]), (_SIDE, _SIDE)) > 0)


def turn_between(start: Patch, later: list[Patch]) -> tuple[Array, Array]:
    """For each later mask, the clockwise turn that fits best, and how clearly, from 0 to 1."""
    turned = np.array([_normalised(start, turn).ravel() for turn in _TURNS], np.float32)
    seen = np.array([_normalised(patch).ravel() for patch in later], np.float32)
    both = seen @ turned.T
    overlaps = both / (seen.sum(1)[:, None] + turned.sum(1) - both)
    best = (overlaps - 0.03 * np.abs(_TURNS)).argmax(1)
    peak = overlaps.max(1)
    lead = peak - np.quantile(overlaps, 0.7, axis=1)
    return _TURNS[best], ((peak - 0.6) / 0.15).clip(0, 1) * ((lead - 0.04) / 0.1).clip(0, 1)

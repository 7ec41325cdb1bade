"""Tells whether depth is aligned to colour, from where their edges lie.

Raw depth comes through another lens, a few centimetres to one side, so its picture is the colour's
zoomed and shifted. Depth's edges are laid over the colour's under many such warps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from effect_perception.camera import Frame
from effect_perception.demonstration import Array
from effect_perception.errors import require

__all__ = ["misalignment"]

_WIDTH = 320
"""Pictures are compared at this width, and the pixels below are its."""
_ZOOMS = 1.025 ** np.arange(-16, 25)
_REACH = 24
_SLACK = 4.0
"""Depth that was registered to colour may still be this many pixels out."""
_STEP = 0.02
"""The least step in depth that is an edge, as a share of the distance."""
_FEWEST_POINTS, _MOST_POINTS = 100, 400
_CLEAR = 4.0
"""Standard deviations by which the best warp must stand out from all the others."""
_KEPT = 0.6
"""Aligned depth has at least this share of the best warp's score."""


class _Scores(NamedTuple):
    best: float
    unwarped: float
    shift: float
    """How far the best warp moves an edge, at the median."""


def _depth_edges(depth: Array) -> tuple[Array, Array]:
    """The pixels (x, y) at steps in depth, and the direction across each as one of four."""
    cv2 = require("cv2", "video")
    # A hole beside an object is its shadow on what is behind, so it takes the farther depth.
    depth = np.where(depth > 0, depth, cv2.dilate(depth, np.ones((9, 9), np.uint8)))
    level = cv2.medianBlur(np.log(np.maximum(depth, 1e-3), dtype=np.float32), 3)
    square = np.ones((3, 3), np.uint8)
    # Less the slope about it, since a table seen at a slant is steep everywhere.
    step = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, square)
    step -= cv2.medianBlur(step, 5).clip(max=cv2.erode(step, square, iterations=2))
    known = cv2.erode((depth > 0).view(np.uint8), square, iterations=2) > 0
    y, x = np.nonzero((step > _STEP) & known)
    chosen = np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS]
    x, y, smooth = x[chosen], y[chosen], cv2.GaussianBlur(level, (0, 0), 1.5)
    angle = np.arctan2(cv2.Sobel(smooth, -1, 0, 1)[y, x], cv2.Sobel(smooth, -1, 1, 0)[y, x])
    return np.column_stack([x, y]), np.rint(angle / (np.pi / 4)).astype(int) % 4


def _color_edges(color: Array) -> Array:
    """For each of four directions, how much more of an edge each pixel is than those about it."""
    cv2 = require("cv2", "video")
    smooth = cv2.GaussianBlur(color.astype(np.float32), (0, 0), 1)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    maps = []
    for angle in np.arange(4) * np.pi / 4:
        across = np.abs(cv2.addWeighted(dx, np.cos(angle), dy, np.sin(angle), 0))
        strength = np.sqrt(cv2.transform(across, np.ones((1, 3), np.float32)))
        maps.append(strength - cv2.blur(strength, (21, 21)))
    return np.array(maps)


def _scores(frames: Sequence[Frame]) -> _Scores | None:
    cv2 = require("cv2", "video")
    height, width = frames[0].depth.shape
    size = np.array([_WIDTH, max(1, round(_WIDTH * height / width))])
    side, offsets = 2 * _REACH + 1, []
    total = np.zeros((len(_ZOOMS), side, side))
    for frame in frames:
        points, directions = _depth_edges(
            cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
        )
        edges = _color_edges(cv2.resize(frame.color, size, interpolation=cv2.INTER_AREA))
        padded = np.pad(edges, ((0, 0), (_REACH, _REACH), (_REACH, _REACH)))
        patches = np.lib.stride_tricks.sliding_window_view(padded, (side, side), (1, 2))
        offsets.append(points - size / 2)
        for row, zoom in zip(total, _ZOOMS, strict=True):
            moved = np.rint(offsets[-1] * zoom + size / 2).astype(int)
            inside = ((moved >= 0) & (moved < size)).all(1)
            row += patches[directions[inside], moved[inside, 1], moved[inside, 0]].sum(0)
    every = np.concatenate(offsets)
    if len(every) < _FEWEST_POINTS or total.std() < 1e-3 * len(every):
        return None
    total /= total.std()
    shifts = np.stack(np.meshgrid(*[np.arange(-_REACH, _REACH + 1)] * 2), -1)
    # The mean square of how far each warp moves the edges.
    grow, middle = _ZOOMS[:, None, None] - 1, every.mean(0)
    moves = np.sqrt(
        ((grow[..., None] * middle + shifts) ** 2).sum(-1) + grow**2 * every.var(0).sum()
    )
    return _Scores(total.max(), total[moves <= _SLACK].max(), moves.flat[total.argmax()])


def misalignment(frames: Sequence[Frame]) -> float | None:
    """By how many pixels depth is clearly off colour, or None if the frames do not show that."""
    if frames[0].depth.shape[1] < _WIDTH / 2 or (scores := _scores(frames)) is None:
        return None
    if scores.best < _CLEAR or scores.unwarped > _KEPT * scores.best:
        return None
    return float(scores.shift * frames[0].depth.shape[1] / _WIDTH)

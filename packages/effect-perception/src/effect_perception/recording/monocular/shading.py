"""What plain video shows of an entity beyond its outline."""

from itertools import combinations

import cv2
import numpy as np
from scipy.spatial import KDTree

from effect_perception.demonstration import Array
from effect_perception.poses import unit
from effect_perception.recording.masks import (
    Patch,
    covers,
    grown,
    leaves_the_image,
    piece_at,
    pixels_of,
    share,
)
from effect_perception.recording.monocular.silhouettes import Standing
from effect_perception.recording.scene import Viewpoint
from effect_perception.shapes.cloud import thinned

__all__ = ["leaves_a_part", "looks_hollow"]

_RIM = 0.008
_FACE = 0.12
"""The least share of a mask's area and edge that makes a face. A handle has less."""
_PLAIN, _FAINT = 0.15, 0.04
"""The least difference between two inner faces, in the logarithm of brightness."""


def _hue(colours: Array) -> Array:
    lifted = colours + 10.0
    return np.asarray(lifted / lifted.sum(-1, keepdims=True))


def _inner_faces(rest: Standing, mouth: Array, view: Viewpoint) -> Array:
    """If it were hollow, the face seen through each point: 0 for its floor, or else a wall."""
    footprint, depths = rest.footprint, np.linspace(0, 2 * rest.half[2], 24)
    rays = unit(mouth - view.eye)
    along = mouth + depths[:, None, None] * rays / -rays[:, 2:]
    beyond = footprint.inside(along.reshape(-1, 3)).reshape(along.shape[:2]) < _RIM / 2
    hits = along[beyond.argmax(0), np.arange(len(mouth)), :2] - footprint.centre
    x, y = (hits @ footprint.axes / footprint.half).T
    sectors = 8 if footprint.is_round else 4
    walls = np.round(np.arctan2(y, x) / (2 * np.pi) * sectors) % sectors + 1
    return np.asarray(walls * beyond.any(0))


def looks_hollow(
    rest: Standing, color: Array, patch: Patch, view: Viewpoint, *, is_likely: bool
) -> bool:
    """A lid is one plane, and so evenly lit. The floor and the walls of a hollow are not.

    If a hollow `is_likely` anyway, a faint sign of one is enough.
    """
    pixels = patch.pixels()
    mouth = view.at_height(pixels, rest.place[3] + 2 * rest.half[2])
    within = rest.footprint.inside(mouth) > _RIM
    if within.sum() < 50:
        return False
    colours, faces = covers(color, pixels[within]), _inner_faces(rest, mouth[within], view)
    # Only its main colour is compared, and only a shift of the whole spread counts: a print on a
    # lid changes some pixels, and shade changes all.
    unusual = np.abs(_hue(colours) - np.median(_hue(colours), axis=0)).sum(1)
    plain, light = unusual <= np.quantile(unusual, 0.6), np.log(colours.sum(1) + 10.0)
    spreads = [
        np.quantile(light[chosen], [0.2, 0.5, 0.8])
        for face in np.unique(faces)
        if (chosen := plain & (faces == face)).sum() > 0.03 * len(faces)
    ]
    shifts = (max((a - b).min(), (b - a).min()) for a, b in combinations(spreads, 2))
    return any(shift > (_FAINT if is_likely else _PLAIN) for shift in shifts)


def leaves_a_part(first: Array, last: Array, mask: Array, entities: Array) -> bool:
    """Whether more of the thing than its first mask has gone by the last image.

    That is whatever was just below it, or a face of its own hue beside it, but no shadow or arm.
    """
    before, after = (cv2.blur(color, (3, 3)) for color in (first, last))
    gone = np.abs(_hue(before) - _hue(after)).sum(2) > 0.12
    gone = grown(grown((gone | (before > after + 25.0).all(2)) & ~grown(entities, 2), -1), 1)
    gone = piece_at(gone, pixels_of(gone & grown(mask, 5)))
    if not gone.any() or leaves_the_image(gone):
        return False
    below = np.roll(mask, 7, axis=0) & ~grown(entities, 3)
    own, face = _hue(thinned(before[mask], 500)), np.zeros_like(gone)
    # A hue is its own if a tenth of its pixels have it, and not just those beside a finger.
    alike = KDTree(own).query_ball_point(_hue(before[gone]), 0.05, return_length=True)
    face[gone] = np.asarray(alike) >= len(own) // 10
    beside = share(face, grown(mask, 6) & ~grown(mask, 3))
    return share(gone, below) > 0.6 or min(beside, face.sum() / mask.sum()) > _FACE

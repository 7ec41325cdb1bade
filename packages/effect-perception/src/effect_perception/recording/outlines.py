"""An entity's place in the image, from masks that a hand partly covers.

A convex outline is given by how far it reaches in each direction. Cover can only shorten that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import least_squares

from effect_perception.demonstration import Array
from effect_perception.recording.masks import Patch, Prompt, Segmenter, Window, grown, pixels_of
from effect_perception.recording.rests import Move, clearest, find_moves, rests_of
from effect_perception.recording.sightings import Sighting

__all__ = ["Outline", "follow_outline", "placed", "sharpened"]

_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_WAYS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


class Outline(NamedTuple):
    """An entity through the key frames in which it shows."""

    hull: Array
    """Its first outline, about the middle of its bounds."""
    seen: list[Sighting]
    places: Array
    """For each sighting: x, y, the logarithm of its scale, and its turn."""
    moves: list[Move]
    rests: list[int]
    """The clearest sighting before each move, and after the last."""

    @property
    def frames(self) -> Array:
        return np.array([sighting.frame for sighting in self.seen])

    @property
    def frame_moves(self) -> list[Move]:
        """`moves`, counted in frames and not in sightings."""
        return [
            Move(self.seen[move.first].frame, self.seen[move.last].frame) for move in self.moves
        ]

    def patch(self, index: int) -> Patch:
        if (patch := self.seen[index].patch) is None:
            raise ValueError("an outline keeps only the sightings that have a mask")
        return patch

    def in_every_frame(self, values: Array, times: Array) -> Array:
        """A smooth curve through one row of values for each sighting."""
        if len(values) == 1:
            return values.repeat(len(times), axis=0)
        seen = times[self.frames]
        return np.asarray(PchipInterpolator(seen, values)(np.minimum(times, seen[-1])))

    def hull_at(self, frame: int) -> Array:
        return placed(self.hull, self.places[np.searchsorted(self.frames, frame, "right") - 1])

    def covered(self, index: int) -> Array:
        """The pixels inside its outline that its mask lacks in that sighting."""
        polygon = np.round(placed(self.hull, self.places[index])).astype(np.int32)
        corner = polygon.min(0)
        canvas = np.zeros(np.ptp(polygon, axis=0)[::-1] + 1, np.uint8)
        cv2.fillConvexPoly(canvas, polygon - corner, 1)
        shown = self.patch(index).pixels() - corner
        x, y = shown[((shown >= 0) & (shown < canvas.shape[::-1])).all(1)].T
        canvas[y, x] = 0
        thin = max(1, min(canvas.shape) // 25)
        solid = grown(grown(np.pad(canvas > 0, 1), -thin), thin)
        labels: Array = cv2.connectedComponents(solid.view(np.uint8))[1]
        sizes = np.bincount(labels[solid], minlength=1)
        return np.asarray(pixels_of(solid & (sizes[labels] > 0.4 * sizes.max())) + corner - 1)


def _reach_of(pixels: Array) -> Array:
    return np.asarray((pixels @ _WAYS).max(0))


def _body_of(patch: Patch) -> Array:
    """The convex outline of a mask, without thin parts such as a handle."""
    whole = cv2.convexHull(patch.pixels().astype(np.int32))
    if patch.inside.sum() > 0.98 * cv2.contourArea(whole):
        return np.asarray(whole[:, 0], dtype=float)
    padded = np.pad(patch.inside, 1).view(np.uint8)
    thick = int(0.22 * cv2.distanceTransform(padded, cv2.DIST_L2, 3).max())
    core = grown(padded > 0, -thick)
    # Growing by more than was taken off gives the corners back.
    body = pixels_of(grown(core, thick + thick // 2) & (padded > 0))
    return np.asarray(cv2.convexHull(body)[:, 0] + patch.window[:2] - 1, dtype=float)


def placed(hull: Array, place: Array) -> Array:
    cos, sin = np.exp(place[2]) * np.cos(place[3]), np.exp(place[2]) * np.sin(place[3])
    return np.asarray(hull @ np.array([[cos, sin], [-sin, cos]]) + place[:2])


def _place_of(hull: Array, body: Array, start: Array, slack: Array, cover: float) -> Array:
    """The place, within about `slack` of `start`, at which the hull has this outline.

    A shortfall counts little beyond `cover` pixels.
    """
    seen = _reach_of(body) + 0.5

    def residuals(numbers: Array) -> Array:
        short = _reach_of(placed(hull, numbers)) - seen
        limit = np.where(short > 0, cover, 3 * cover)
        costs = np.sign(short) * limit * np.sqrt(np.log1p((short / limit) ** 2))
        return np.concatenate([costs, (numbers - start) / slack])

    return np.asarray(least_squares(residuals, start, x_scale=slack, max_nfev=40, ftol=1e-4).x)


def sharpened(outline: Outline, last: Array, segmenter: Segmenter) -> Outline:
    """With its last rest segmented as finely as its first, if the last image shows all of it."""
    if not outline.moves:
        return outline
    index, seen = outline.rests[-1], list(outline.seen)
    rough = outline.patch(index).mask(last.shape)
    prompt = Prompt(box=Window.around(pixels_of(rough), last.shape, 1))
    fine = segmenter.find(last, prompt, np.empty((0, 2)))
    if np.sum(fine & rough) > 0.85 * np.sum(fine | rough):
        seen[index] = seen[index]._replace(patch=Patch.of(fine))
    return outline._replace(seen=seen)


def _bounds_middle(pixels: Array) -> Array:
    return np.asarray((pixels.min(0) + pixels.max(0)) / 2)


def _settled(rest: slice, areas: Array, places: Array) -> int:
    """The clearest sighting of a rest, but none from its ends, where it may still be on its way."""
    shown, pixels = areas[rest] > 0.9 * areas[rest].max(), places[rest, :2]
    away = np.linalg.norm(pixels - np.median(pixels[shown], axis=0), axis=1)
    still = shown & (away < away[shown].min() + 1.5)
    return int(rest.start) + clearest(slice(0, None), areas[rest] * still)


def follow_outline(sightings: Sequence[Sighting], times: Array) -> Outline:
    seen = [sighting for sighting in sightings if sighting.patch]
    patches = [sighting.patch for sighting in seen if sighting.patch]
    first = _body_of(patches[0])
    hull, size = first - _bounds_middle(first), float(np.ptp(first, axis=0).max())
    places = [np.append(_bounds_middle(first), [0.0, 0.0])]
    slack = np.array([size, size, 0.03, 0.03])
    for sighting, patch in zip(seen[1:], patches[1:], strict=True):
        place = places[-1]
        if sighting.moved:
            body = _body_of(patch)
            start = np.append(_bounds_middle(body), place[2:] + np.array([0, sighting.turn]))
            place = _place_of(hull, body, start, slack, size / 60)
        places.append(place)
    path, areas = np.array(places), np.array([patch.inside.sum() for patch in patches])

    def apart(a: Array, b: Array) -> Array:
        turns = np.maximum(np.abs(path[a, 3] - path[b, 3]) - 0.05, 0) * size / 2
        return np.asarray(np.linalg.norm(path[a, :2] - path[b, :2], axis=1) + turns)

    moves = find_moves(times[[sighting.frame for sighting in seen]], apart, 0.4 * size)
    rests: list[int] = []
    for rest in rests_of(moves, len(seen)):
        rests.append(_settled(rest, areas, path) if rests else 0)
        start = path[rests[-1]] * [1, 1, 1, abs(path[rests[-1], 3]) > 0.3]
        free = slack * [1, 1, 10, 0.1]
        body = _body_of(patches[rests[-1]])
        path[rest] = _place_of(hull, body, start, free, size / 15)
    return Outline(hull, seen, path, moves, rests)

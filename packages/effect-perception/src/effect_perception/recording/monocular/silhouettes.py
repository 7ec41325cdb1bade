"""Fits an upright solid to its outlines at one or more rests, given the lens and the table.

A cost is a sum of squared errors, each in units of what a mask is often wrong by.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import least_squares

from effect_perception.demonstration import Array
from effect_perception.recording.masks import Patch
from effect_perception.recording.monocular.forms import Form
from effect_perception.recording.scene import Viewpoint
from effect_perception.shapes.footprint import Footprint

__all__ = ["Fit", "Footing", "Standing", "edge_of", "fitted", "starts"]

_POINTS = 96
_INDEPENDENT = 24
"""Neighbours on an outline err together, so all its points are worth only this many."""
_ROUGH, _FINE = 10.0, 3.0
"""The error beyond which a point is a handle's or a finger's, in each round."""
_SWELL = 0.6
"""How much wider or narrower than the thing a whole mask may be."""


class Footing(NamedTuple):
    """A height to stand at, and its standard deviation."""

    height: float
    doubt: float


class Standing(NamedTuple):
    form: Form
    sizes: Array
    place: Array
    """x and y of its axis, its turn, and the height of its foot."""

    def pieces(self) -> list[Array]:
        x, y, turn, floor = self.place
        cos, sin = np.cos(turn), np.sin(turn)
        turned = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        return [piece @ turned + (x, y, floor) for piece in self.form.build(np.abs(self.sizes))]

    @property
    def half(self) -> Array:
        return np.asarray(np.concatenate(self.form.build(np.abs(self.sizes))).max(0) / (1, 1, 2))

    @property
    def centre(self) -> Array:
        return np.append(self.place[:2], self.place[3] + self.half[2])

    @property
    def footprint(self) -> Footprint:
        return Footprint(self.place[:2], self.half[:2], float(self.place[2]), self.form.is_round)


class Fit(NamedTuple):
    rests: list[Standing]
    footings: Sequence[Footing]
    cost: float
    misses: Array
    """The median error along each outline."""
    doubt: float
    """The standard deviation of the last centre, in its least certain direction."""
    top: Footing
    """Its top at the last rest."""

    @property
    def price(self) -> float:
        return self.cost + self.rests[0].form.price


def edge_of(patch: Patch) -> Array:
    """Evenly spread points (n, 2) between the mask's outer pixels and their neighbours."""
    solid = np.pad(patch.inside, 1).view(np.uint8)
    contours = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    filled = cv2.drawContours(solid, contours, -1, 1, cv2.FILLED)
    steps = [np.argwhere(np.diff(filled, axis=axis)) + np.eye(2)[axis] / 2 for axis in (0, 1)]
    edge = np.concatenate(steps)[:, ::-1]
    x, y = (edge - edge.mean(0)).T
    edge = edge[np.argsort(np.arctan2(x, y))]
    chosen = np.arange(_POINTS) * len(edge) // _POINTS
    return np.asarray(edge[chosen] + patch.window[:2] - 1)


def _outside(corners: Array, pixels: Array) -> Array:
    """How far the pixels are outside the corners' convex hull; negative within it."""
    order: Array = cv2.convexHull(corners.astype(np.float32), returnPoints=False)
    hull = corners[order.ravel()]
    sides = np.diff(hull, axis=0, append=hull[:1])
    normals = sides[:, ::-1] * (1, -1) / (np.hypot(*sides.T)[:, None] + 1e-12)
    return np.asarray((pixels @ normals.T - (hull * normals).sum(1)).max(1))


def _errors(standing: Standing, edge: Array, view: Viewpoint) -> Array:
    outside = np.min([_outside(view.project(piece), edge) for piece in standing.pieces()], axis=0)
    return np.asarray(outside / max(0.5, np.ptp(edge, axis=0).max() / 200))


def starts(
    form: Form, edge: Array, view: Viewpoint, floor: float, was: Standing | None = None
) -> Iterator[Standing]:
    """Rough stands for a fit to begin at: of the solid that it `was`, or else of any size."""
    middle = (edge.min(0) + edge.max(0)) / 2
    if was:
        sizes, turns = was.sizes, was.place[2] + np.radians([0, 30, -30, 60, -60, 90])
    else:
        distance = np.linalg.norm(view.at_height(middle, floor) - view.eye)
        spans = np.ptp(edge, axis=0) * distance / view.lens.fx
        sizes = form.sized(form.typical, *spans)
        turns = np.arange(4) * np.pi / 8
    x, y, _ = view.at_height(middle, floor + Standing(form, sizes, np.zeros(4)).half[2])
    for turn in [0.0] if form.is_round else turns:
        yield Standing(form, sizes, np.array([x, y, turn, floor]))


def fitted(
    rests: Sequence[Standing],
    edges: Sequence[Array],
    footings: Sequence[Footing],
    view: Viewpoint,
    *,
    resize: bool = True,
) -> Fit:
    """One solid, with a place near each of `rests` that gives it the outline in `edges`."""
    form, sizes, _ = rests[0]
    # Each rest has five numbers: its place, and the swell of its mask.
    start = np.concatenate([sizes, *([*rest.place, 0] for rest in rests)])
    slack = np.concatenate(
        [
            np.full(len(sizes), rests[0].half.max() if resize else 1e-5),
            *([0.2, 0.2, 3.0, footing.doubt, _SWELL] for footing in footings),
        ]
    )
    expected = start.copy()
    expected[len(sizes) + 3 :: 5] = [footing.height for footing in footings]

    def unpacked(steps: Array) -> tuple[list[Standing], Array]:
        own, places = np.split(expected + steps * slack, [len(sizes)])
        places = places.reshape(-1, 5)
        return [Standing(form, own, place[:4]) for place in places], places[:, 4]

    def errors(steps: Array) -> Array:
        each = zip(*unpacked(steps), edges, strict=True)
        return np.array([_errors(rest, edge, view) - swell for rest, swell, edge in each])

    def residuals(steps: Array, limit: float) -> Array:
        off = errors(steps).ravel()
        return np.append(off / np.hypot(1, off / limit) * (_INDEPENDENT / _POINTS) ** 0.5, steps)

    def marks(steps: Array) -> Array:
        last = unpacked(steps)[0][-1]
        return np.append(last.centre, last.centre[2] + last.half[2])

    steps = (start - expected) / slack
    for limit in _ROUGH, _FINE:
        best = least_squares(residuals, steps, x_scale="jac", args=(limit,), ftol=2e-3, max_nfev=25)
        steps = best.x
    slopes = (
        np.array([marks(steps + 1e-4 * way) - marks(steps) for way in np.eye(len(steps))]) / 1e-4
    )
    misses = np.median(np.abs(errors(steps)), axis=1)
    jacobian = np.asarray(best.jac)
    # What its form fits poorly is placed less surely.
    spread = (
        slopes.T @ np.linalg.solve(jacobian.T @ jacobian, slopes) * max(1, 1.5 * misses.max()) ** 2
    )
    doubt = float(np.linalg.eigvalsh(spread[:3, :3])[-1] ** 0.5)
    top = Footing(float(marks(steps)[3]), float(spread[3, 3] ** 0.5))
    return Fit(unpacked(steps)[0], footings, 2 * best.cost, misses, doubt, top)

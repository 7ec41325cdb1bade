"""Upright solids from outlines alone, given the lens and the table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from effect_spec import Entity

from effect_perception.demonstration import Array
from effect_perception.recording.outlines import fit_reach
from effect_perception.recording.scene import Viewpoint
from effect_perception.shapes import upright
from effect_perception.shapes.footprint import DIRECTIONS, Footprint

__all__ = ["Solid", "Standing", "solid_from_outline", "stand"]

_RING = DIRECTIONS[::3]
_BOWL = np.radians([30, 45, 60, 75, 90])
"""A bowl hides its foot, so it is taken for half an ellipsoid with a flat bottom."""
_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (0, 1)], float)


class Solid(NamedTuple):
    """Points of its convex hull, standing on the origin."""

    points: Array
    is_round: bool

    def at(self, place: Array, floor: float) -> Array:
        """`place` is x, y and its turn."""
        cos, sin = np.cos(place[2]), np.sin(place[2])
        turned = self.points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        return np.asarray(turned + np.append(place[:2], floor))


class Standing(NamedTuple):
    solid: Solid
    place: Array
    floor: float
    error: float
    """The outline's mean miss in pixels."""

    def entity(self, shape: str) -> Entity:
        top = self.solid.points.max(0)
        footprint = Footprint(self.place[:2], top[:2], float(self.place[2]), self.solid.is_round)
        return upright(footprint, self.floor, self.floor + float(top[2]), shape)


def _turned(radii: Array, heights: Array) -> Solid:
    flat = np.concatenate(np.abs(radii)[:, None, None] * _RING)
    return Solid(np.column_stack([flat, np.abs(heights).repeat(len(_RING))]), True)


# Each family: its solid from its sizes, those sizes in widths and heights, and the error in pixels
# that its freedom must buy.
_FAMILIES: tuple[tuple[Callable[[Array], Solid], str, float], ...] = (
    (lambda s: _turned(s[[0, 0]], s[1] * np.array([0, 1])), "wh", 0.0),
    (lambda s: _turned(s[:2], s[2] * np.array([0, 1])), "wwh", 0.08),
    (lambda s: _turned(s[[0, 0, 1]], np.array([0, s[2], s[2] + s[3]])), "wwss", 0.16),
    (
        lambda s: _turned(s[0] * np.sin(_BOWL), s[1] * (1 - np.cos(_BOWL) / np.cos(_BOWL[0]))),
        "wh",
        0.0,
    ),
    (lambda s: Solid(_CORNERS * np.abs(s), False), "wwh", 0.08),
)


def solid_from_outline(body: Array, view: Viewpoint, floor: float, shape: str | None) -> Standing:
    """The cylinder, cone, bottle, bowl or box standing at `floor` that best has this outline."""
    middle = view.at_height(body.mean(0), floor)
    width, height = np.ptp(body, axis=0) * np.linalg.norm(middle - view.eye) / view.lens.fx
    typical = {"w": width / 2, "h": height / 2, "s": height / 4}
    start = view.at_height(body.mean(0), floor + height / 4)[:2]
    found = []
    for build, kinds, price in _FAMILIES:
        sizes = np.array([typical[kind] for kind in kinds])
        is_round = build(sizes).is_round
        if shape is not None and is_round != (shape in ("cylinder", "vessel")):
            continue

        def draw(numbers: Array, build: Callable[[Array], Solid] = build) -> Array:
            return view.project(build(numbers[3:]).at(numbers[:3], floor))

        for turn in [0.0] if is_round else np.arange(4) * np.pi / 8:
            numbers = np.concatenate([start, [turn], sizes])
            slack = np.concatenate([[0.2, 0.2, 3.0], np.full(len(sizes), width / 2)])
            numbers, errors = fit_reach(draw, body, numbers, slack, 2.0)
            error = float(np.minimum(np.abs(errors), 3).mean())
            found.append((error + price, Standing(build(numbers[3:]), numbers[:3], floor, error)))
    return min(found, key=lambda item: item[0])[1]


def stand(was: Standing, body: Array, view: Viewpoint, floor: float) -> Standing:
    """The same solid standing at `floor` with this outline, turned as little as will do."""
    solid, found = was.solid, []
    start = view.at_height(body.mean(0), floor + solid.points[:, 2].mean())[:2]
    for turn in [0.0] if solid.is_round else np.radians([0, 30, -30, 60, -60, 90]):
        place, errors = fit_reach(
            lambda numbers: view.project(solid.at(numbers, floor)),
            body,
            np.append(start, was.place[2] + turn),
            np.array([0.2, 0.2, 1.0]),
            2.0,
        )
        error = float(np.abs(errors).mean())
        found.append(
            (error + 0.3 * abs(place[2] - was.place[2]), Standing(solid, place, floor, error))
        )
    return min(found, key=lambda item: item[0])[1]

"""Upright things on a table, and how each kind is drawn."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar

import numpy as np
from pewam_control.geometry import UP, Array, Box, from_rotvec

from pewam_bench.pinch import ranges

__all__ = ["Dice", "Thing", "draw_object", "draw_obstacle", "draw_place", "draw_support"]

T = TypeVar("T")


class Dice:
    """Draws built on `Random.random` alone, the one sequence that Python promises to keep."""

    def __init__(self, seed: int) -> None:
        self._next = Random(seed).random

    def between(self, span: tuple[float, float]) -> float:
        return span[0] + (span[1] - span[0]) * self._next()

    def angle(self, degrees: tuple[float, float]) -> float:
        return math.radians(self.between(degrees))

    def chance(self, odds: float) -> bool:
        return self._next() < odds

    def pick(self, odds: Mapping[T, float]) -> T:
        passed = np.cumsum(list(odds.values()))[:-1] <= self._next()
        return list(odds)[int(passed.sum())]


@dataclass(frozen=True)
class Thing:
    """`place` is the middle of its underside, as x + iy; `grip` is in its own frame, from there."""

    name: str
    shape: str
    size: tuple[float, float, float]
    place: complex = 0j
    z: float = 0.0
    heading: float = 0.0
    fixed: bool = False
    wall: float | None = None
    grip: Array | None = None

    @property
    def round(self) -> bool:
        return self.shape in ("cylinder", "vessel")

    @property
    def top(self) -> float:
        return self.z + self.size[2]

    @property
    def radius(self) -> float:
        return self.size[0] / 2 if self.round else math.hypot(*self.size[:2]) / 2

    def distance(self, point: complex) -> float:
        """From its footprint to a point on the table."""
        if self.round:
            return max(abs(point - self.place) - self.radius, 0.0)
        own = (point - self.place) * complex(math.cos(self.heading), -math.sin(self.heading))
        return math.hypot(
            max(abs(own.real) - self.size[0] / 2, 0.0), max(abs(own.imag) - self.size[1] / 2, 0.0)
        )

    def gap(self, other: "Thing") -> float:
        """A lower bound on the distance between two footprints."""
        return max(
            self.distance(other.place) - other.radius, other.distance(self.place) - self.radius
        )

    def contact(self) -> Array:
        if self.grip is None:
            raise ValueError(f"{self.name} is not something to pick up.")
        origin = np.array([self.place.real, self.place.imag, self.z])
        return np.asarray(origin + self.grip @ from_rotvec(UP * self.heading).T)

    def keypoints(self) -> Array:
        centre = np.array([self.place.real, self.place.imag, self.z + self.size[2] / 2])
        return Box(centre, from_rotvec(UP * self.heading), np.array(self.size) / 2).keypoints()


def draw_place(dice: Dice, radius: tuple[float, float] = ranges.PLACE_RADIUS) -> complex:
    bearing = dice.angle(ranges.PLACE_BEARING)
    return dice.between(radius) * complex(math.cos(bearing), math.sin(bearing))


def _stable_height(dice: Dice, span: tuple[float, float], narrowest: float) -> float:
    return dice.between((span[0], min(span[1], ranges.MAX_SLENDERNESS * narrowest)))


def draw_object(dice: Dice, name: str, shape: str) -> Thing:
    """Something to pinch along its own y: across its body, or across its rim."""
    wall, along = None, 0.0
    if shape == "vessel":
        length = width = dice.between(ranges.VESSEL_DIAMETER)
        height, wall = dice.between(ranges.VESSEL_HEIGHT), dice.between(ranges.VESSEL_WALL)
    else:
        if shape == "box":
            length = dice.between(ranges.BOX_OTHER_SIDE)
            width = dice.between(ranges.BOX_PINCHED_SIDE)
            along = length * dice.between(ranges.GRASP_OFF_CENTRE)
        else:
            length = width = dice.between(ranges.CYLINDER_DIAMETER)
        height = _stable_height(dice, ranges.SOLID_HEIGHT, min(length, width))
    z = max(height - dice.between(ranges.GRASP_DEPTH), height / 2)
    inner = -width / 2 if wall is None else width / 2 - wall
    grip = np.array([[along, width / 2, z], [along, inner, z]])
    return Thing(name, shape, (length, width, height), wall=wall, grip=grip)


def draw_support(dice: Dice, name: str, kind: str, load: Thing) -> Thing:
    """A plate, block, bin or shelf that suits `load`; a "stand" is a shelf that it starts on."""

    def side(margin: tuple[float, float]) -> float:
        return 2 * (load.radius + dice.between(margin))

    if kind == "plate":
        diameter = side(ranges.PLATE_MARGIN)
        thing = Thing(name, "cylinder", (diameter, diameter, dice.between(ranges.PLATE_HEIGHT)))
    elif kind == "block":
        sides = side(ranges.BLOCK_MARGIN), side(ranges.BLOCK_MARGIN)
        thing = Thing(name, "box", (*sides, dice.between(ranges.BLOCK_HEIGHT)))
    elif kind == "bin":
        sides = side(ranges.BIN_MARGIN), side(ranges.BIN_MARGIN)
        rim = float(load.contact()[0, 2]) - load.z + ranges.BIN_WALL + ranges.BIN_ABOVE_GRASP
        height = min(dice.between(ranges.BIN_HEIGHT), rim)
        thing = Thing(name, "bin", (*sides, height), wall=ranges.BIN_WALL)
    else:
        if kind == "stand":
            sides = dice.between(ranges.START_SHELF_SIDE), dice.between(ranges.START_SHELF_SIDE)
        else:
            sides = side(ranges.SHELF_MARGIN), side(ranges.SHELF_MARGIN)
        thing = Thing(name, "box", (*sides, dice.between(ranges.SHELF_HEIGHT)), fixed=True)
    return replace(thing, heading=dice.angle(ranges.HEADING))


def draw_obstacle(dice: Dice, name: str) -> Thing:
    shape, fixed = dice.pick(ranges.OBSTACLE_SHAPES), dice.chance(ranges.OBSTACLE_FIXED)
    length = dice.between(ranges.OBSTACLE_SIDE)
    width = dice.between(ranges.OBSTACLE_SIDE) if shape == "box" else length
    height = _stable_height(dice, ranges.OBSTACLE_HEIGHT, math.inf if fixed else min(length, width))
    heading = dice.angle(ranges.HEADING)
    return Thing(name, shape, (length, width, height), heading=heading, fixed=fixed)

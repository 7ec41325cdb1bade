"""Random free things, plain or with a handle, and the places that they are carried to."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from pewam_control.geometry import UP, Array, about_z

from pewam_bench.metaworld.generated.design import Design, Geom, ball, block, rod

__all__ = ["CARRIES"]

Thing = tuple[list[Geom], Array, float]
"""Geoms that stand on z = 0, the place to aim at, and the radius of the footprint."""


def _plain(rng: Generator) -> Thing:
    long, wide, tall = rng.uniform([0.015, 0.012, 0.015], [0.05, 0.028, 0.05])
    shapes = [block(tall * UP, [long, wide, tall]), rod(0 * UP, 2 * tall * UP, wide)]
    return [shapes[rng.integers(2)]], tall * UP, max(long, wide)


def _handled(rng: Generator) -> Thing:
    """A slab or a pot, with a knob, a loop or a long handle."""
    size, tall, proud, bar = rng.uniform([0.04, 0.005, 0.03, 0.005], [0.1, 0.03, 0.07, 0.012])
    shapes = [block(tall * UP, [size, size * 0.8, tall]), rod(0 * UP, 2 * tall * UP, size)]
    body, top = shapes[rng.integers(2)], (2 * tall + proud) * UP
    along = about_z(rng.choice([0, 0, np.pi / 2, rng.uniform(-0.5, 0.5)]))[:, 0]
    kind = rng.integers(3)
    if kind == 0:
        return [body, rod(tall * UP, top, bar), ball(top, 1.7 * bar)], top, size
    if kind == 1:
        ends = [side * 0.7 * size * along for side in (-1, 1)]
        legs = [rod(end + tall * UP, end + top, bar) for end in ends]
        return [body, *legs, rod(ends[0] + top, ends[1] + top, bar)], top, size
    level = max(1.5 * tall, 0.015) * UP
    end = level + (size + 0.08) * np.array([1.0, 0.0, 0.0])
    return [body, rod(level, end, bar)], (level + 3 * end) / 4, size


def _walls(half: float, low: float, high: float, sides: int) -> list[Geom]:
    middle, tall = (low + high) / 2, (high - low) / 2
    places = [(half, 0), (-half, 0), (0, half), (0, -half)][:sides]
    return [block([x, y, middle], [abs(y) + 0.004, abs(x) + 0.004, tall]) for x, y in places]


def _carry(thing: Callable[[Generator], Thing], rng: Generator) -> Design:
    part, handle, radius = thing(rng)
    height, room = rng.uniform([0.02, 0.02], [0.25, 0.06])
    half = max(radius, 0.04) + room
    stand, place = block(height / 2 * UP, [half, half, height / 2]), rng.integers(4)
    if place == 0:
        furniture = [stand]
    elif place == 1:
        furniture, height = _walls(half, 0, 0.02 + height / 3, 4), 0.0
    elif place == 2:
        furniture, height = _walls(0.6 * radius, 0, height / 2, 4), height / 2
    else:
        roof = height + handle[2] + rng.uniform(0.12, 0.3)
        furniture = [stand, *_walls(half, height, roof, 3), block(roof * UP, [half, half, 0.004])]
    goal = handle + height * UP
    return Design(
        furniture,
        part,
        handle,
        goal,
        tolerance=rng.uniform(0.03, 0.05),
        start=0.001 * UP,
        mass=float(np.exp(rng.uniform(np.log(0.05), np.log(1.5)))),
        friction=rng.uniform(0.5, 1.2),
        ceiling=0.5 if rng.random() < 0.7 else max(goal[2] + rng.uniform(0.02, 0.08), 0.3),
        roofed=bool(place == 3),
    )


CARRIES: dict[str, Callable[[Generator], Design]] = {
    "plain": partial(_carry, _plain),
    "handled": partial(_carry, _handled),
}

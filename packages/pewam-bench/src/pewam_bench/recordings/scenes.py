"""Random things on a table that a hand carries, pushes or pours: the truth behind a recording."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from effect_spec import Contact, Entity, Keypoints, Program, Stage
from effect_spec.program import HOLLOW, ROUND
from pewam_control.geometry import UP, Array, Box, about_z, from_rotvec, unit

from pewam_bench.recordings.looks import LOOKS, Look

__all__ = ["Scenario", "carry", "entity_of", "points_of", "pour"]

_WALL = 0.005
_ALONG = np.linspace(0, 1, 60)[:, None]
_Range = tuple[float, float]


class _Kind(NamedTuple):
    name: str
    shape: str
    size_cm: tuple[_Range, _Range | None, _Range]
    """Width, depth (None if round) and height."""
    looks: tuple[str, str]
    ends_on: tuple[str | None, str | None]
    """Like `looks`, one for each cell of the kind."""


_BOTTLE = ((4.4, 5.6), None, (13, 17))
_KINDS = {
    "carton": _Kind(
        "carton", "box", ((4, 6), (6, 9), (10, 14)), ("block", "milk"), ("stand", None)
    ),
    "can": _Kind("can", "cylinder", ((5, 6.6), None, (8, 12)), ("plain", "soda"), (None, "disc")),
    "bottle": _Kind("bottle", "cylinder", _BOTTLE, ("flask", "bottle"), ("disc", "stand")),
    "cup": _Kind("cup", "vessel", ((7.5, 9), None, (9, 11)), ("cup", "beaker"), ("disc", None)),
    "mug": _Kind("mug", "vessel", ((7.5, 9), None, (9, 11)), ("mug", "mug"), ("disc", "stand")),
    "bowl": _Kind("bowl", "vessel", ((11, 15), None, (4.5, 6.5)), ("bowl",) * 2, (None, "disc")),
    "tray": _Kind("tray", "bin", ((9, 12), (10, 14), (4, 6)), ("tray",) * 2, ("stand", None)),
    "crate": _Kind("crate", "box", ((9, 11), (9, 13), (4, 7)), ("block", "cereal"), (None, None)),
    "packing": _Kind("item", "box", ((4, 6), (5, 7), (5, 6)), ("block", "bread"), ("tray",) * 2),
    "lying": _Kind("bottle", "cylinder", _BOTTLE, ("bottle", "wine"), (None, "tray")),
}
# Each support's shape, look, range of height and range of margin round what it holds, in metres.
_SUPPORTS = {
    "disc": ("cylinder", "puck", (0.006, 0.015), (0.015, 0.03)),
    "stand": ("box", "block", (0.03, 0.07), (0.015, 0.03)),
    "tray": ("bin", "tray", (0.025, 0.04), (0.035, 0.05)),
}


class Scenario(NamedTuple):
    program: Program
    looks: Mapping[str, Look]
    bearings: tuple[float, float] | None = None
    """Where the camera and the person stand, in radians about z, if the task decides it."""


def points_of(points: Array) -> Keypoints:
    return tuple(map(tuple, points.tolist()))


def entity_of(box: Box, shape: str, rng: np.random.Generator) -> Entity:
    wall = _WALL if shape in HOLLOW else None
    colour = tuple(rng.uniform(0.1, 0.95, 3).round(2).tolist())
    return Entity(points_of(box.keypoints()), shape, wall, appearance={"color": colour})


def _look(name: str, rng: np.random.Generator) -> Look:
    return LOOKS[name]._replace(patterned=bool(rng.random() < 0.5))


def _track(centres: Array, rotations: Array, half: Array) -> tuple[Keypoints, ...]:
    return tuple(map(points_of, Box(centres, rotations, half).keypoints()))


def _eased(start: float, end: float) -> Array:
    """Rises from 0 to 1 between these shares of a track."""
    return np.asarray((1 - np.cos(np.pi * np.clip((_ALONG - start) / (end - start), 0, 1))) / 2)


def _pinch(box: Box, shape: str, look: Look, rng: np.random.Generator) -> Contact:
    height = box.half[2] - 0.018
    radius = np.interp((1 + height / box.half[2]) / 2, *np.array(look.profile).T[::-1])
    way = about_z(rng.uniform(0.9, 5.4) if shape in ROUND else 0.0)[:, 0]
    outer = radius * box.half[0]
    spans = [outer - _WALL if shape in HOLLOW else -outer, outer]
    return Contact(points_of(box.from_own(np.outer(spans, way) + height * UP)))


def carry(kind: str, number: int, rng: np.random.Generator) -> Scenario:
    """A thing goes across the table, onto a support or into a tray. A crate is pushed."""
    name, shape, size_cm, look_names, ends_on = _KINDS[kind]
    width, depth, height = (side and rng.uniform(*side) / 200 for side in size_cm)
    half = np.array([width, depth or width, height], dtype=float)
    pushed, lying, support = kind == "crate", kind == "lying", ends_on[number]
    heading = rng.choice([-1, 1]) * np.pi / 2 + rng.uniform(-0.6, 0.6)
    travel = about_z(heading)[:, 0] * rng.uniform(*((0.12, 0.18) if pushed else (0.24, 0.3)))
    yaw, turn = (heading, 0.0) if pushed else (rng.uniform(-np.pi, np.pi), rng.uniform(-0.7, 0.7))
    rest = from_rotvec(np.array([np.pi / 2 * lying, 0, 0]))
    reach = np.abs(rest) @ half
    start = Box(np.array([0.5, 0, reach[2]]) - travel / 2, about_z(yaw) @ rest, half)
    entities, looks = {name: entity_of(start, shape, rng)}, {name: _look(look_names[number], rng)}

    rise = top = 0.0
    if support:
        form, look, heights, margins = _SUPPORTS[support]
        top, margin = rng.uniform(*heights), rng.uniform(*margins)
        rise = _WALL if form in HOLLOW else top
        across = (reach[:2] if form in HOLLOW else np.full(2, reach[:2].max())) + margin
        place = (start.centre + travel)[:2] + rng.uniform(-0.008, 0.008, 2)
        facing = yaw + turn + (rng.uniform(-0.1, 0.1) if form in HOLLOW else rng.uniform(0, 3))
        box = Box(np.append(place, top / 2), about_z(facing), np.append(across, top / 2))
        entities[support], looks[support] = entity_of(box, form, rng), LOOKS[look]

    across_share = _ALONG if pushed else _eased(0.115, 0.885)
    lift = 0.0 if pushed else (top + rng.uniform(0.05, 0.1)) * np.sin(np.pi * _ALONG) ** 0.8
    centres = start.centre + across_share * (travel + rise * UP) + lift * UP
    track = _track(centres, about_z(yaw + turn * across_share[:, 0]) @ rest, half)
    if pushed:
        behind = np.array([[-half[0], y, 0] for y in (-0.005, 0.005)])
        contact = Contact(points_of(start.from_own(behind)), "push")
        # A pusher cannot hold a box's turn, so that is not asked of it.
        entities[name] = replace(entities[name], symmetric=True)
    elif lying:
        sides = np.array([[x, 0, -0.01] for x in (-half[0], half[0])])
        contact = Contact(points_of(start.from_own(sides)))
    else:
        contact = _pinch(start, shape, looks[name], rng)
    stage = Stage(name, contact, track[-1], track, support)
    return Scenario(Program(entities, (stage,), table_z=0.0), looks)


def pour(number: int, rng: np.random.Generator) -> Scenario:
    """A beaker, a can or a flask is held from the side, tipped over a bowl, and set down."""
    name, shape, look = (
        ("cup", "vessel", "beaker"),
        ("can", "cylinder", "soda"),
        ("bottle", "cylinder", "flask"),
    )[number]
    radius, side = rng.uniform(0.025, 0.031), rng.choice([-1.0, 1.0])
    half = np.array([radius, radius, rng.uniform(0.055, 0.065)])
    wide, deep = rng.uniform(0.07, 0.09), rng.uniform(0.025, 0.035)
    bowl = Box(np.array([0.62, 0.08 * side, deep]), np.eye(3), np.array([wide, wide, deep]))
    start = Box(np.array([0.62, -side * rng.uniform(0.13, 0.17), half[2]]), np.eye(3), half)
    end = start.centre + np.array([rng.uniform(-0.08, -0.04), side * rng.uniform(0, 0.04), 0])

    tip = np.array([-side * np.radians(rng.uniform(75, 115)), 0, 0])
    lip = bowl.centre + np.array([0, -0.02 * side, deep + rng.uniform(0.05, 0.08)])
    over = lip - from_rotvec(tip) @ (half * [0, side, 1])

    def rising_from(rest: Array) -> tuple[Keypoints, ...]:
        shares = np.hstack([_eased(0.15, 0.9), _eased(0.15, 0.9), _eased(0, 0.5)])
        return _track(rest + shares * (over - rest), from_rotvec(_eased(0.4, 1) * tip), half)

    there, back = rising_from(start.centre), rising_from(end)[::-1]
    grip = np.array([[0, y, half[2] - 0.025] for y in (-radius, radius)])
    approach, tipped = unit(np.array([0.866, 0, -0.5])), Box(over, from_rotvec(tip), half)
    first, second = (
        Contact(points_of(box.from_own(grip)), approach=tuple((box.rotation @ approach).tolist()))
        for box in (start, tipped)
    )
    stages = (
        Stage(name, first, there[-1], there, "bowl", release=False, dwell_s=0.6),
        Stage(name, second, back[-1], back),
    )
    entities = {name: entity_of(start, shape, rng), "bowl": entity_of(bowl, "vessel", rng)}
    looks = {name: _look(look, rng), "bowl": _look("bowl", rng)}
    bearings = rng.uniform(-0.9, 0.9), np.pi + rng.uniform(-0.4, 0.4)
    return Scenario(Program(entities, stages, table_z=0.0), looks, bearings)

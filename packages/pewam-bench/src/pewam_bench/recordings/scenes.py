"""Random things on a table, and what a hand does with each: the truth behind a recording."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from effect_spec import Contact, Entity, Keypoints, Program, Stage
from effect_spec.program import HOLLOW, ROUND
from pewam_control.geometry import UP, Array, Box, about_z

__all__ = ["Look", "Scenario", "scenario"]

_WALL = 0.005
# Ranges in centimetres: width, depth (None if round), height.
_SIZES = {
    "block": ((3.5, 6), (3.5, 7), (3.5, 6)),
    "carton": ((3, 6), (8, 12), (7, 13)),
    "can": ((4.5, 6.6), None, (6, 12)),
    "bottle": ((4.4, 5.6), None, (11, 15)),
    "cup": ((7.5, 9.5), None, (8, 11)),
    "mug": ((7.5, 9.5), None, (8, 10)),
    "bowl": ((11, 15), None, (4.5, 6.5)),
    "tray": ((9, 12), (10, 14), (4, 6)),
    "crate": ((8.5, 11), (8.5, 11), (4, 7)),
}
_SHAPES = dict.fromkeys(("cup", "mug", "bowl"), "vessel") | {"tray": "bin"}
_PROFILES = {
    "bottle": ((1, 0), (1, 0.6), (0.6, 0.78), (0.6, 1)),
    "cup": ((0.72, 0), (1, 1)),
    "bowl": ((0.5, 0), (0.78, 0.3), (0.93, 0.65), (1, 1)),
}


class Look(NamedTuple):
    """What a camera sees of an entity beyond its box, shape and colour."""

    profile: tuple[tuple[float, float], ...] = ((1, 0), (1, 1))
    """A round entity's radius and height from foot to top, as shares of its box."""
    patterned: bool = False
    handle: bool = False


class Scenario(NamedTuple):
    program: Program
    looks: Mapping[str, Look]


def _points(points: Array) -> Keypoints:
    return tuple(map(tuple, points.tolist()))


def _entity(box: Box, shape: str, rng: np.random.Generator) -> Entity:
    wall = _WALL if shape in HOLLOW else None
    colour = tuple(rng.uniform(0.1, 0.95, 3).round(2).tolist())
    return Entity(_points(box.keypoints()), shape, wall, appearance={"color": colour})


def _pinch(box: Box, shape: str, look: Look, rng: np.random.Generator) -> Contact:
    height = box.half[2] - 0.018
    radius = np.interp((1 + height / box.half[2]) / 2, *np.array(look.profile).T[::-1])
    way = about_z(rng.uniform(0.9, 5.4) if shape in ROUND else 0.0)[:, 0]
    outer = radius * box.half[0]
    spans = [outer - _WALL if shape in HOLLOW else -outer, outer]
    return Contact(_points(box.from_own(np.outer(spans, way) + height * UP)))


def scenario(kind: str, number: int, rng: np.random.Generator) -> Scenario:
    """By `number`, it goes onto a disc, onto a block or across the table. A crate is pushed."""
    width, depth, height = (side and rng.uniform(*side) / 200 for side in _SIZES[kind])
    half = np.array([width, depth or width, height], dtype=float)
    shape = _SHAPES.get(kind, "box" if depth else "cylinder")
    look = Look(patterned=bool(rng.random() < 0.5), handle=kind == "mug")
    look = look._replace(profile=_PROFILES.get(kind, look.profile))
    pushed, heading = kind == "crate", rng.choice([-1, 1]) * np.pi / 2 + rng.uniform(-0.6, 0.6)
    travel = about_z(heading)[:, 0] * (
        rng.uniform(0.12, 0.18) if pushed else rng.uniform(0.22, 0.3)
    )
    yaw = heading if pushed else rng.uniform(-np.pi, np.pi)
    start = Box(np.array([0.5, 0, half[2]]) - travel / 2, about_z(yaw), half)
    entities, rise, support = {kind: _entity(start, shape, rng)}, 0.0, None
    if number % 3 < 2 and not pushed:
        support, across = ("disc", "stand")[number % 3], half[:2].max() + rng.uniform(0.015, 0.03)
        rise = rng.uniform(0.006, 0.015) if support == "disc" else rng.uniform(0.03, 0.07)
        centre = np.append((start.centre + travel)[:2] + rng.uniform(-0.008, 0.008, 2), rise / 2)
        box = Box(centre, about_z(rng.uniform(0, 3)), np.array([across, across, rise / 2]))
        entities[support] = _entity(box, "cylinder" if support == "disc" else "box", rng)

    along = np.linspace(0, 1, 60)[:, None]
    across_share = along if pushed else (1 - np.cos(np.pi * np.clip(1.3 * along - 0.15, 0, 1))) / 2
    lift = 0.0 if pushed else (rise + rng.uniform(0.05, 0.1)) * np.sin(np.pi * along) ** 0.8
    centres = start.centre + across_share * (travel + rise * UP) + lift * UP
    turn = 0.0 if pushed else rng.uniform(-0.7, 0.7)
    turns = [about_z(yaw + turn * share) for share in across_share[:, 0]]
    track = tuple(_points(Box(c, r, half).keypoints()) for c, r in zip(centres, turns, strict=True))
    behind = start.from_own(np.array([[-half[0], y, 0] for y in (-0.005, 0.005)]))
    contact = Contact(_points(behind), "push") if pushed else _pinch(start, shape, look, rng)
    # A pusher cannot hold a box's turn, so that is not asked of it.
    if pushed:
        entities[kind] = replace(entities[kind], symmetric=True)
    stage = Stage(kind, contact, track[-1], track, support)
    return Scenario(Program(entities, (stage,), table_z=0.0), {kind: look})

"""Random one-stage programs: carries, pours, pushes, and parts on slides and hinges.

They need not be physically possible. The teacher labels whatever it is shown, and a range wider
than real use keeps the network right at the edges.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from effect_spec import Contact, Entity, Joint, Program, Stage
from numpy.random import Generator
from pewam_control.geometry import (
    FLAT,
    UP,
    Array,
    Box,
    about_z,
    cross,
    from_rotvec,
    rotate,
    unit,
)

__all__ = ["log_uniform", "paired_programs"]

_FRAMES = 24
_PROGRESS = np.linspace(0, 1, _FRAMES)


def log_uniform(rng: Generator, low: float, high: float, size: Any = ()) -> Array:
    return np.asarray(np.exp(rng.uniform(np.log(low), np.log(high), size)))


def _tuples(values: Array) -> Any:
    return tuple(values.tolist()) if values.ndim == 1 else tuple(map(_tuples, values))


def _heading(rng: Generator) -> Array:
    return about_z(rng.uniform(-np.pi, np.pi))


def _place(rng: Generator) -> Array:
    height = rng.uniform(0, 0.3) * (rng.random() < 0.35)
    return np.array([rng.uniform(0.25, 0.75), rng.uniform(-0.4, 0.4), height])


def _standing(rng: Generator, at: Array, half: Array, *, upright: bool = False) -> Box:
    """A box resting at a place. Unless it is upright, any of its own axes may point up."""
    rotation = _heading(rng)
    if not upright and rng.random() < 0.4:
        rotation = rotation @ from_rotvec(np.eye(3)[rng.integers(2)] * np.pi / 2 * rng.integers(4))
    if rng.random() < 0.1:
        rotation = from_rotvec(rng.normal(0, 0.25, 3)) @ rotation
    box = Box(at, rotation, half)
    return box._replace(centre=at + UP * box.height())


def _approach(rng: Generator, sideways: float) -> Array:
    """Straight down, leaning, or from the side, though seldom toward the robot."""
    kind = rng.random()
    lean = rng.uniform(0.9, 1.7) if kind < sideways else rng.uniform(0, 0.8) * (kind < 0.55)
    return np.asarray(about_z(rng.normal(0, 1.2)) @ [np.sin(lean), 0, -np.cos(lean)])


def _contact(rng: Generator, middle: Array, width: float, approach: Array, mode: Any) -> Contact:
    axis = unit(cross(approach, rng.normal(size=3)))
    points = middle + np.outer([-0.5, 0.5], axis * width)
    return Contact(points=_tuples(points), mode=mode, approach=_tuples(approach))


def _pinch_width(rng: Generator) -> float:
    return rng.uniform(0.002, 0.015) if rng.random() < 0.4 else rng.uniform(0.015, 0.076)


def _push_width(rng: Generator) -> float:
    return 0.0 if rng.random() < 0.55 else rng.uniform(0.015, 0.08)


def _wobble(rng: Generator, size: float) -> Array:
    """A smooth departure that is zero at both ends, as a person's hand makes."""
    waves = np.sin(np.pi * np.outer(_PROGRESS, [1, 2, 3, 5]))
    return waves @ (rng.normal(0, size, (4, 3)) / [[1], [1.5], [2], [3]])


def _ramp(start: float, end: float) -> Array:
    part = np.clip((_PROGRESS - start) / (end - start), 0, 1)[:, None]
    return np.asarray(part * part * (3 - 2 * part))


def _carry(rng: Generator) -> tuple[Entity, Box, list[Contact]]:
    round_ = rng.random() < 0.45
    half = log_uniform(rng, 0.008, 0.09, 3)
    half[1] = half[0] if round_ else half[1]
    start = _standing(rng, _place(rng), half, upright=round_)
    end = _place(rng) + UP * start.height()
    if rng.random() < 0.2:
        end = start.centre + (end - start.centre) * rng.uniform(0.05, 0.4)
    lift = rng.uniform(0.02, 0.22) * (rng.random() < 0.92)
    top = max(start.centre[2], end[2]) + lift
    bend = rng.uniform(0, 0.2)
    centre = start.centre + _ramp(0.25 - bend, 0.75 + bend) * (end - start.centre) * FLAT
    centre += UP * (_ramp(0, 0.25) * (top - start.centre[2]) + _ramp(0.75, 1) * (end[2] - top))
    turn = UP * rng.uniform(-2, 2) * (rng.random() < 0.55)
    if rng.random() < 0.15:
        turn = unit(rng.normal(size=3) * [1, 1, 0.3]) * rng.uniform(0.2, 2.1)
    turns = _ramp(*((0.2, 0.8) if rng.random() < 0.8 else (0.9, 1))) * turn
    if rng.random() < 0.5:
        centre, turns = centre + _wobble(rng, 0.02), turns + _wobble(rng, 0.1)
    contacts = []
    for _ in range(2):
        below_top = UP * (start.height() - rng.uniform(0.003, 0.04))
        middle = start.centre + start.rotation @ (half * rng.uniform(-1, 1, 3)) * FLAT + below_top
        contacts.append(_contact(rng, middle, _pinch_width(rng), _approach(rng, 0.12), "pinch"))
    entity = Entity(keypoints=_tuples(start.keypoints()), shape="cylinder" if round_ else "box")
    return entity, Box(centre, from_rotvec(turns) @ start.rotation, half), contacts


def _slide(rng: Generator) -> tuple[Entity, Box, list[Contact]]:
    round_ = rng.random() < 0.4
    half = log_uniform(rng, 0.012, 0.08, 3)
    half[1] = half[0] if round_ else half[1]
    start = _standing(rng, _place(rng), half, upright=round_)
    way = _heading(rng)[:, 0]
    centre = start.centre + _PROGRESS[:, None] * way * rng.uniform(0.05, 0.35)
    centre += _wobble(rng, 0.02) * FLAT * (rng.random() < 0.5)
    turns = _PROGRESS * rng.normal(0, 0.4) * (rng.random() < 0.4)
    to_face = 1 / np.abs(start.rotation.T @ way / half).max()
    contacts = []
    for _ in range(2):
        behind = to_face * (1.0 if rng.random() < 0.8 else rng.uniform(-0.8, 1))
        middle = start.centre - behind * way + UP * start.height() * rng.uniform(-0.5, 0.8)
        approach = way if rng.random() < 0.3 else _approach(rng, 0.05)
        contacts.append(_contact(rng, middle, _push_width(rng), approach, "push"))
    entity = Entity(keypoints=_tuples(start.keypoints()), shape="cylinder" if round_ else "box")
    return entity, Box(centre, about_z(turns) @ start.rotation, half), contacts


def _jointed(rng: Generator) -> tuple[Entity, Box, list[Contact]]:
    start = _standing(rng, _place(rng), log_uniform(rng, 0.008, 0.16, 3))
    axis = start.rotation[:, rng.integers(3)] * rng.choice([-1, 1])
    handle = start.from_own(start.half * np.clip(rng.uniform(-1.6, 1.6, 3), -1, 1))
    if rng.random() < 0.5:
        joint = Joint(type="slide", axis=_tuples(axis), origin=_tuples(start.centre))
        centre = start.centre + np.outer(_PROGRESS * log_uniform(rng, 0.02, 0.25), axis)
        track = Box(centre, np.tile(start.rotation, (_FRAMES, 1, 1)), start.half)
        travel = axis
    else:
        knob = rng.random() < 0.3
        origin = handle + rng.normal(0, 0.01, 3) if knob else 2 * start.centre - handle
        joint = Joint(type="hinge", axis=_tuples(axis), origin=_tuples(origin))
        turns = from_rotvec(np.outer(_PROGRESS * rng.uniform(0.3, 1.9), axis))
        centre = origin + rotate(turns, start.centre - origin)
        track = Box(centre, turns @ start.rotation, start.half)
        travel = unit(cross(axis, handle - origin))
    contacts = []
    for _ in range(2):
        push = rng.random() < 0.55
        approach = (
            travel if push and travel[2] < 0.2 and rng.random() < 0.3 else _approach(rng, 0.35)
        )
        width = _push_width(rng) if push else _pinch_width(rng)
        contacts.append(_contact(rng, handle, width, approach, "push" if push else "pinch"))
    return Entity(keypoints=_tuples(start.keypoints()), joint=joint), track, contacts


def _surroundings(rng: Generator, track: Box) -> dict[str, Entity]:
    """What the entity starts and ends on or in, and what stands about or in its way."""
    boxes = []
    for end in (track.at(0), track.at(-1)):
        if rng.random() < 0.5:
            top = max(float(end.centre[2] - end.height()), 0.01)
            top += rng.uniform(0, 0.2) * (rng.random() < 0.3)
            half = np.array([*rng.uniform(0.03, 0.16, 2), top / 2])
            at = (end.centre + rng.normal(0, 0.04, 3)) * FLAT
            boxes.append(_standing(rng, at, half, upright=True))
    for _ in range(rng.choice([0, 0, 1, 1, 2, 2, 3, 5, 8])):
        on_way = track.centre[rng.integers(_FRAMES)] + rng.normal(0, 0.08, 3)
        at = on_way if rng.random() < 0.4 else _place(rng)
        boxes.append(_standing(rng, at * FLAT, log_uniform(rng, 0.015, 0.15, 3)))
    return {f"other{i}": Entity(keypoints=_tuples(b.keypoints())) for i, b in enumerate(boxes)}


def paired_programs(rng: Generator) -> list[Program]:
    """One effect under two different contacts, so that only the contact tells them apart."""
    kind = (_carry, _slide, _jointed)[rng.choice(3, p=[0.58, 0.13, 0.29])]
    entity, track, contacts = kind(rng)
    frames = _tuples(track.keypoints())
    stage = Stage(
        entity="moved",
        contact=contacts[0],
        track=() if kind is _carry and rng.random() < 0.42 else frames,
        terminal=frames[-1],
        dwell_s=0.1 * (rng.random() < 0.15),
    )
    entities = {"moved": entity, **_surroundings(rng, track)}
    table_z = -0.2 * (rng.random() < 0.3)
    return [
        Program(entities=entities, stages=(replace(stage, contact=contact),), table_z=table_z)
        for contact in contacts
    ]

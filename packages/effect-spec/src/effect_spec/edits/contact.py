"""Edits to where an entity is held or touched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..box import Box
from ..motion import Motion
from ..program import ROUND, Point, Program
from ..vectors import Z, add, mean, scale
from .checks import angle, checked, stage_index, vector

__all__ = ["contact_pivot", "hold", "move_contact", "rotate_contact"]

_UPRIGHT = 0.7


def rotate_contact(program: Program, degrees: float, stage: int = -1) -> Program:
    """Turn the contact points, the approach and any drift about the vertical.

    On an upright cylinder or vessel they go round its axis, so a rim grasp stays on the rim.
    On anything else they turn about their own midpoint.
    """
    index = stage_index(program, stage)
    turn = Motion(turn=scale(Z, angle(degrees)), pivot=contact_pivot(program, index))
    return _regrasp(program, index, turn)


def contact_pivot(program: Program, index: int) -> Point:
    """The point, level with the contact, about which `rotate_contact` turns it."""
    name = program.stages[index].entity
    pivot = mean(program.stages[index].contact.points)
    box = Box.of(program.keypoints_before(index)[name])
    up = box.axes[2]
    is_round = program.entities[name].shape in ROUND
    if is_round and abs(up[2]) > _UPRIGHT:
        pivot = add(box.centre, scale(up, (pivot[2] - box.centre[2]) / up[2]))
    return pivot


def move_contact(program: Program, offset: Sequence[float], stage: int = -1) -> Program:
    """Move both contact points by `offset`, with the entity at the stage's start."""
    return _regrasp(program, stage_index(program, stage), Motion(vector(offset, program.frame)))


def hold(program: Program, index: int) -> range:
    """The stages that share this one's grasp, because there is no release between them."""
    first = last = index
    while first > 0 and not program.stages[first - 1].release:
        first -= 1
    while last + 1 < len(program.stages) and not program.stages[last].release:
        last += 1
    return range(first, last + 1)


def _regrasp(program: Program, index: int, motion: Motion) -> Program:
    stages = list(program.stages)
    name = stages[index].entity
    start = program.keypoints_before(index)[name]
    for other in hold(program, index):
        there = Motion.between(start, program.keypoints_before(other)[name])
        contact = there.contact(motion.contact(there.inverse().contact(stages[other].contact)))
        stages[other] = replace(stages[other], contact=contact)
    return checked(replace(program, stages=tuple(stages)))

"""The program that undoes another."""

from __future__ import annotations

from dataclasses import replace
from math import pi

from ..motion import Motion
from ..program import Program, Stage
from ..vectors import Z, mean, scale, sub
from .blending import meet_terminal
from .checks import checked
from .contact import hold
from .sequence import starting_at

__all__ = ["reverse"]


def reverse(program: Program) -> Program:
    """Start where the program ends, and put everything back along the same paths.

    A free entity is pushed from its other side. `relative_to` is dropped, since a program does
    not say what an entity started on.
    """
    count = len(program.stages)
    stages = tuple(_undo(program, index) for index in reversed(range(count)))
    return checked(replace(starting_at(program, count), stages=stages))


def _undo(program: Program, index: int) -> Stage:
    stage = program.stages[index]
    joint = program.entities[stage.entity].joint
    start = program.keypoints_before(index)[stage.entity]
    track = meet_terminal(stage, start, joint)[::-1]
    if track and track[-1] != start:
        track = (*track, start)
    contact = Motion.between(start, stage.terminal).contact(stage.contact)
    if contact.mode == "push" and joint is None:
        contact = Motion(turn=scale(Z, pi), pivot=mean(stage.terminal)).contact(contact)
    if drift := contact.drift:
        points = Motion(sub(mean(drift[-1:]), mean(drift[:1]))).points(contact.points)
        contact = replace(contact, points=points, drift=drift[::-1])
    # A wait in the middle of a hold, as in a pour, stays with the pose at which it was made.
    held = hold(program, index)
    return replace(
        stage,
        contact=contact,
        track=track,
        terminal=start,
        relative_to=None,
        release=index == held[0],
        dwell_s=program.stages[held[index - held[0] - 1]].dwell_s,
    )

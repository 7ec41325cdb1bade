"""Edits to where a stage ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import hypot

from .. import joints
from ..errors import EditError
from ..motion import Motion
from ..program import Joint, Program, Stage
from ..vectors import Z, dot, lift, mean, reject, scale, unit
from .blending import bend, bend_on_joint, follow
from .checks import angle, checked, stage_index, vector

__all__ = ["shift_terminal", "turn_terminal"]

_OFF_AXIS = 0.15
"""The share of a shift that may lie across a slide, whose axis may be a perceived one."""


def shift_terminal(program: Program, offset: Sequence[float], stage: int = -1) -> Program:
    """End the stage `offset` away. A sliding entity can be shifted only along its slide.

    The track is blended from its first motion, and later stages are carried along.
    """
    index, shift = stage_index(program, stage), vector(offset, program.frame)
    name = program.stages[index].entity
    joint = program.entities[name].joint
    if joint is None:
        return _move(program, index, Motion(shift))
    place = f"stages[{index}].terminal"
    if joint.type == "hinge":
        raise EditError(place, f"{name!r} is on a hinge and cannot be shifted", "turn it instead")
    axis = unit(lift(joint.axis))
    if hypot(*reject(shift, axis)) > _OFF_AXIS * hypot(*shift):
        problem = f"a shift of {list(shift)} takes {name!r} off its slide"
        raise EditError(place, problem, f"shift it along {[round(x, 3) for x in axis]}")
    return _move_on_joint(program, index, joint, dot(shift, axis))


def turn_terminal(program: Program, degrees: float, stage: int = -1) -> Program:
    """End the stage turned about the vertical through the entity's centre, or about its hinge.

    The track is blended from its first motion, and later stages are carried along.
    """
    index, turn = stage_index(program, stage), angle(degrees)
    name = program.stages[index].entity
    joint = program.entities[name].joint
    if joint is None:
        pivot = mean(program.stages[index].terminal)
        return _move(program, index, Motion(turn=scale(Z, turn), pivot=pivot))
    place = f"stages[{index}].terminal"
    if joint.type == "slide":
        raise EditError(place, f"{name!r} is on a slide and cannot be turned", "shift it instead")
    if abs(degrees) >= 180:
        problem = f"{degrees:g} degrees on a hinge looks the same as a turn the other way"
        raise EditError(place, problem, "turn it by under 180 degrees at a time")
    return _move_on_joint(program, index, joint, turn)


def _move(program: Program, index: int, motion: Motion) -> Program:
    stage = program.stages[index]
    track = bend(stage, program.keypoints_before(index)[stage.entity], Motion(), motion)
    terminal = motion.points(stage.terminal)
    return _carry(program, index, replace(stage, track=track, terminal=terminal))


def _move_on_joint(program: Program, index: int, joint: Joint, amount: float) -> Program:
    stage = program.stages[index]
    name = stage.entity
    track = bend_on_joint(stage, program.keypoints_before(index)[name], joint, 0.0, amount)
    terminal = joints.motion(joint, amount).points(stage.terminal)
    edited = _carry(program, index, replace(stage, track=track, terminal=terminal))
    beyond = joints.beyond_range(edited, name, joint)
    if beyond > joints.beyond_range(program, name, joint) + 1e-4:
        past = (
            f"{beyond:.4g} {'rad' if joint.type == 'hinge' else 'm'} past its range {joint.range}"
        )
        fix = "move it less, or widen the range"
        raise EditError(f"stages[{index}].terminal", f"{name!r} would go {past}", fix)
    return edited


def _carry(program: Program, index: int, edited: Stage) -> Program:
    written = program.keypoints_before(index + 1)
    actual = {**written, edited.entity: edited.terminal}
    later = follow(program.stages[index + 1 :], program.entities, written, actual)
    return checked(replace(program, stages=(*program.stages[:index], edited, *later)))

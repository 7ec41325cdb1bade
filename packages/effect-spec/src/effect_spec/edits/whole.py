"""Edits that treat every stage alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..errors import EditError
from ..motion import Motion, tidy
from ..program import Entity, Program
from ..vectors import ZERO, Z, scale
from .checks import angle, checked, stage_index, vector

__all__ = ["drop_track", "transform"]


def transform(
    program: Program,
    offset: Sequence[float] = ZERO,
    degrees: float = 0.0,
    about: Sequence[float] = ZERO,
    frame: str | None = None,
) -> Program:
    """Turn everything about the vertical through `about`, then shift it by `offset`.

    `frame` names the frame of the result: `"base"` for a table program put in a known place.
    """
    if frame not in (None, program.frame) and "image" in (frame, program.frame):
        problem = f"cannot turn a {program.frame!r} program into a {frame!r} one"
        raise EditError("frame", problem, "compile the recording again, with a calibration")
    shift, pivot = vector(offset, program.frame), vector(about, program.frame)
    motion = Motion(shift, scale(Z, angle(degrees)), pivot)
    stages = tuple(
        replace(
            stage,
            contact=motion.contact(stage.contact),
            track=tuple(map(motion.points, stage.track)),
            terminal=motion.points(stage.terminal),
        )
        for stage in program.stages
    )
    entities = {name: _moved(entity, motion) for name, entity in program.entities.items()}
    table_z = None if program.table_z is None else tidy([program.table_z + shift[2]])[0]
    frame = frame or program.frame
    return checked(replace(program, entities=entities, stages=stages, table_z=table_z, frame=frame))


def drop_track(program: Program, stage: int | None = None) -> Program:
    """Keep only where a stage ends, and leave the path to the executor. By default, every stage."""
    only = None if stage is None else stage_index(program, stage)
    stages = (
        replace(s, track=(), binding=False) if only in (None, i) else s
        for i, s in enumerate(program.stages)
    )
    return replace(program, stages=tuple(stages))


def _moved(entity: Entity, motion: Motion) -> Entity:
    joint = entity.joint
    if joint:
        joint = replace(joint, axis=motion.direction(joint.axis), origin=motion.point(joint.origin))
    keypoints, parts = motion.points(entity.keypoints), motion.parts(entity.parts)
    return replace(entity, keypoints=keypoints, parts=parts, joint=joint)

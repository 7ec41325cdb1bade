"""Edits to which stages run, and in what order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import dist
from typing import Any

from .. import joints
from ..corners import check_corners, slack
from ..errors import EditError, ProgramError, member
from ..motion import Motion, parts_at, tidy
from ..program import Entity, Program, Stage
from .blending import follow
from .checks import checked, stage_index

__all__ = ["chain", "select_stages", "starting_at"]


def starting_at(program: Program, index: int) -> Program:
    """The program from that stage on, with the entities where the earlier stages left them."""
    done = replace(program, stages=program.stages[:index])
    entities = {}
    for name, keypoints in program.keypoints_before(index).items():
        joint = program.entities[name].joint
        if joint and joint.range:
            position = joints.positions(done, name, joint)[-1]
            low, high = tidy([limit - position for limit in joint.range])
            joint = replace(joint, range=(min(low, 0.0), max(high, 0.0)))
        parts = parts_at(program.entities[name], keypoints)
        entities[name] = replace(
            program.entities[name], keypoints=keypoints, parts=parts, joint=joint
        )
    rest = replace(program, entities=entities, stages=program.stages[index:])
    return _on_table(rest, program.table_height)


def select_stages(program: Program, stages: Iterable[int]) -> Program:
    """Keep these stages, in this order.

    Stages before the earliest one kept count as done. Others that are left out never happen, and
    those that are kept adapt to that.
    """
    indices = [stage_index(program, stage) for stage in stages]
    if not indices or len(set(indices)) < len(indices):
        raise EditError("stages", f"cannot keep stages {indices}", "name one or more, each once")
    result = replace(starting_at(program, min(indices)), stages=())
    for index, previous in zip(indices, [None, *indices]):
        written, actual = program.keypoints_before(index), result.keypoints_before(len(indices))
        added = follow([program.stages[index]], program.entities, written, actual)
        if previous != index - 1:
            added = _keeping_hold(result, added)
        result = replace(result, stages=(*result.stages, *added))
    return checked(result)


def chain(first: Program, *others: Program) -> Program:
    """Run programs one after another. They must share a frame, with the same origin.

    Entities of the same name are the same thing: later programs find it where earlier ones left it.
    """
    for other in others:
        first = _then(first, other)
    return checked(first)


def _then(first: Program, second: Program) -> Program:
    if first.frame != second.frame:
        problem = f"one program is in the {first.frame!r} frame and the next in {second.frame!r}"
        raise EditError("frame", problem, "transform one into the other's frame first")
    heights = [program.table_z for program in (first, second) if program.table_z is not None]
    if heights and max(heights) - min(heights) > slack(0):
        problem = f"one program's table is at {heights[0]:g} and the next one's at {heights[1]:g}"
        raise EditError("table_z", problem, "transform one to the other's height first")
    entities = dict(first.entities)
    for name, entity in second.entities.items():
        entities[name] = _same(name, entities[name], entity) if name in entities else entity
    result = replace(
        first,
        entities=entities,
        name=", then ".join(filter(None, (first.name, second.name))) or None,
        table_z=heights[0] if heights else None,
        extensions=_merged(first.extensions, second.extensions),
    )
    actual = result.keypoints_before(len(result.stages))
    added = follow(second.stages, entities, second.keypoints_before(0), actual)
    return replace(result, stages=(*first.stages, *_keeping_hold(result, added)))


def _same(name: str, kept: Entity, other: Entity) -> Entity:
    place, fix = member("entities", name), "rename one, if they are different things"
    try:
        check_corners(other.keypoints, place, check_corners(kept.keypoints, place))
    except ProgramError:
        raise EditError(place, "it has another size in the next program", fix) from None
    joint = kept.joint
    if (kept.shape, joint and joint.type) != (other.shape, other.joint and other.joint.type):
        raise EditError(place, "it has another shape or joint in the next program", fix)
    if joint and other.joint:
        moved = joints.motion(other.joint, 0.1).points(other.keypoints)
        off = max(joints.off_joint(joint, kept.keypoints, k) for k in (other.keypoints, moved))
        if off > slack(dist(kept.keypoints[0], kept.keypoints[-1]) / 3):
            fix = f"transform one program onto the other, or {fix}"
            raise EditError(place, "its joint is somewhere else in the next program", fix)
        joint = replace(joint, extensions=_merged(joint.extensions, other.joint.extensions))
    return replace(
        kept,
        joint=joint,
        extensions=_merged(kept.extensions, other.extensions),
        estimated=kept.estimated or other.estimated,
        parts=kept.parts or parts_at(other, kept.keypoints),
    )


def _merged(kept: Mapping[str, Any] | None, other: Mapping[str, Any] | None) -> Any:
    return kept if other is None else {**other, **(kept or {})}


def _keeping_hold(done: Program, added: list[Stage]) -> list[Stage]:
    """If `done` ends holding the entity that is moved next, that grasp goes on."""
    if not done.stages:
        return added
    held, result = done.stages[-1], list(added)
    start, last = done.keypoints_before(len(done.stages) - 1)[held.entity], held
    for index, stage in enumerate(added):
        if last.release or stage.entity != held.entity:
            break
        contact = Motion.between(start, last.terminal).contact(held.contact)
        last = replace(stage, contact=replace(contact, extensions=stage.contact.extensions))
        result[index] = last
    return result


def _on_table(program: Program, height: float) -> Program:
    return (
        program if abs(program.table_height - height) < 1e-6 else replace(program, table_z=height)
    )

"""Entities that are parts of others: a door on a cupboard, a drawer in a cabinet."""

from collections.abc import Sequence

from effect_spec import Program

from effect_perception.live.fitting import evidence
from effect_perception.live.freedom import Slider
from effect_perception.live.skin import ideal_skin
from effect_perception.live.values import View
from effect_perception.poses import Poses

__all__ = ["mounted", "parent_of", "parts_of", "swept"]


def parent_of(program: Program, name: str) -> str | None:
    joint = program.entities[name].joint
    return joint.parent if joint else None


def parts_of(program: Program, name: str) -> list[str]:
    return [other for other in program.entities if parent_of(program, other) == name]


def mounted(program: Program, name: str, parent: Poses) -> Poses:
    """Where a part is at position 0, with its parent there."""
    entities = program.entities
    part = Poses.fit(entities[name].keypoints)
    was = Poses.fit(entities[parent_of(program, name) or name].keypoints)
    return part.moved(parent.axes @ was.axes.T, was.centre, parent.centre - was.centre)


def swept(program: Program, name: str, parent: Poses, views: Sequence[View]) -> tuple[float, Poses]:
    """The best evidence for a part anywhere in its joint's range, and its pose there."""
    entity, zero = program.entities[name], mounted(program, name, parent)
    skin, poses = ideal_skin(entity, zero.half), [zero]
    if entity.joint:
        poses = Slider.of(entity.joint, Poses.fit(entity.keypoints)).sweep(zero)
    return max(((evidence(skin, p, views).score, p) for p in poses), key=lambda pair: pair[0])

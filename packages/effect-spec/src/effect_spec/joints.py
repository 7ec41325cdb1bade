"""A joint's position, which follows from the keypoints: metres for a slide, radians for a hinge."""

from __future__ import annotations

from math import dist

from .motion import Motion, angle_about
from .program import Joint, Keypoints, Program
from .vectors import dot, lift, mean, scale, sub, unit

__all__ = ["beyond_range", "motion", "off_joint", "positions", "travel"]


def motion(joint: Joint, amount: float) -> Motion:
    """What moving the joint by `amount` does to its entity."""
    along = scale(unit(lift(joint.axis)), amount)
    return Motion(along) if joint.type == "slide" else Motion(turn=along, pivot=lift(joint.origin))


def travel(joint: Joint, before: Keypoints, after: Keypoints) -> float:
    """How far the joint moves between two frames; a hinge goes the shorter way."""
    axis = unit(lift(joint.axis))
    if joint.type == "slide":
        return dot(sub(mean(after), mean(before)), axis)
    return angle_about(axis, before, after)


def off_joint(joint: Joint, before: Keypoints, after: Keypoints) -> float:
    """How far `after` is from any pose that the joint can reach from `before`."""
    return max(map(dist, motion(joint, travel(joint, before, after)).points(before), after))


def positions(program: Program, name: str, joint: Joint) -> list[float]:
    """The position at the start, then at each track frame and terminal of the entity's stages."""
    previous, values = program.entities[name].keypoints, [0.0]
    for stage in program.stages:
        if stage.entity == name:
            for frame in (*stage.track, stage.terminal):
                values.append(values[-1] + travel(joint, previous, frame))
                previous = frame
    return values


def beyond_range(program: Program, name: str, joint: Joint) -> float:
    """The most by which the program takes the joint past its range."""
    if joint.range is None:
        return 0.0
    values = positions(program, name, joint)
    return max(joint.range[0] - min(values), max(values) - joint.range[1], 0.0)

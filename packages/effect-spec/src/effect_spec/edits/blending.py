"""Bends a stage's track to a new start or a new terminal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import dist, hypot

from .. import joints
from ..errors import EditError, member
from ..motion import Motion
from ..program import Entity, Joint, Keypoints, Stage
from ..vectors import Z, add, lift, mean, scale, sub

__all__ = ["bend", "bend_on_joint", "follow", "meet_terminal"]

_STILL = 0.04
"""Keypoints that stay within this share of the box's diagonal have not moved yet."""
_VERTICAL = 0.1
"""Rising and sinking count for little, so a lift or a descent stays nearly upright."""


def _progress(start: Keypoints, track: tuple[Keypoints, ...], vertical: float) -> list[float]:
    """For each frame, the share of the track's travel since its first motion."""
    away = [max(map(dist, start, frame)) for frame in track]
    still = min(_STILL * dist(start[0], start[-1]), 0.1 * max(away, default=0.0))
    totals, total, previous = [], 0.0, start
    for frame, distance in zip(track, away):
        if total or distance > still:
            for old, new in zip(previous, frame):
                x, y, z = sub(lift(new), lift(old))
                total += hypot(x, y, vertical * z)
        totals.append(total)
        previous = frame
    return [value / (total or 1.0) for value in totals]


def bend(stage: Stage, start: Keypoints, first: Motion, last: Motion) -> tuple[Keypoints, ...]:
    """The track with a correction that goes from `first` to `last`, about each frame's centre."""
    return tuple(
        Motion(
            add(scale(first.shift, 1 - share), scale(last.shift, share)),
            add(scale(first.turn, 1 - share), scale(last.turn, share)),
            mean(frame),
        ).points(frame)
        for frame, share in zip(stage.track, _progress(start, stage.track, _VERTICAL))
    )


def bend_on_joint(
    stage: Stage, start: Keypoints, joint: Joint, first: float, last: float
) -> tuple[Keypoints, ...]:
    """The track with a change of joint position that goes from `first` to `last`."""
    if len(start) == 4 and any(lift(joint.axis)[:2] if joint.type == "hinge" else joint.axis[2:]):
        place = member("entities", stage.entity) + ".joint.axis"
        raise EditError(place, "this joint moves out of the image", "edit a 3D program instead")
    return tuple(
        joints.motion(joint, first + (last - first) * share).points(frame)
        for frame, share in zip(stage.track, _progress(start, stage.track, 1.0))
    )


def meet_terminal(stage: Stage, start: Keypoints, joint: Joint | None) -> tuple[Keypoints, ...]:
    """The track, blended to end at the terminal where a person has moved only that."""
    if not stage.track or stage.track[-1] == stage.terminal:
        return stage.track
    end = stage.track[-1]
    if joint:
        return bend_on_joint(stage, start, joint, 0.0, joints.travel(joint, end, stage.terminal))
    return bend(stage, start, Motion(), Motion.between(end, stage.terminal))


def follow(
    stages: Iterable[Stage],
    entities: Mapping[str, Entity],
    written: Mapping[str, Keypoints],
    actual: Mapping[str, Keypoints],
) -> list[Stage]:
    """Stages that were `written` for one scene, adapted to the `actual` one.

    A stage picks its entity up where it now is. It ends where it did, unless its `relative_to`
    has moved: then it ends in the same place on that.
    """
    written, actual, adapted = dict(written), dict(actual), []
    for stage in stages:
        adapted.append(_adapt(stage, entities, written, actual))
        written[stage.entity], actual[stage.entity] = stage.terminal, adapted[-1].terminal
    return adapted


def _adapt(
    stage: Stage,
    entities: Mapping[str, Entity],
    written: Mapping[str, Keypoints],
    actual: Mapping[str, Keypoints],
) -> Stage:
    start, support = written[stage.entity], stage.relative_to
    if all(written[name] == actual[name] for name in (stage.entity, support) if name):
        return stage
    if joint := entities[stage.entity].joint:
        amount = joints.travel(joint, start, actual[stage.entity])
        track = bend_on_joint(stage, start, joint, amount, 0.0)
        return replace(
            stage, track=track, contact=joints.motion(joint, amount).contact(stage.contact)
        )
    first, terminal = Motion.between(start, actual[stage.entity]), stage.terminal
    if support:
        moved = Motion.between(written[support], actual[support])
        yaw = 0.0 if entities[support].is_symmetric else moved.turn[2]
        terminal = moved._replace(turn=scale(Z, yaw)).points(terminal)
    track = bend(stage, start, first, Motion.between(stage.terminal, terminal))
    return replace(stage, contact=first.contact(stage.contact), track=track, terminal=terminal)

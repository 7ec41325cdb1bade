"""From a demonstration to a program. Nothing here knows a task, an object's name or a robot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from effect_spec import Joint, Program, ProgramError, Stage, validate
from effect_spec.program import HOLLOW

from effect_perception.clearance import cleared, lined_up
from effect_perception.contacts import contact_of
from effect_perception.demonstration import CompileError, Demonstration
from effect_perception.drift import drifting_contact
from effect_perception.holds import find_holds
from effect_perception.intent import Act, acts_of
from effect_perception.motion import Motion, motions_of
from effect_perception.paths import blend, join, level, tidy
from effect_perception.poses import Poses, as_points
from effect_perception.supports import support_of

__all__ = ["compile_program"]

_DROP = 0.015
"""A longer fall after the fingers open is a drop, and not a setting down."""
_NEAR_STOP = 0.15
"""A joint that ends within this share of its range from a stop was meant to reach the stop."""
_LOOSE = 0.04
"""The tolerance, in metres, of something that is put into a container."""


class _Effect(NamedTuple):
    track: Poses
    relative_to: str | None = None
    tolerance: float | None = None
    dropped: bool = False
    travel: float = 0.0
    """Of a joint."""


def _joint_effect(act: Act, joint: Joint, start: Poses) -> _Effect:
    motion, zero = act.main.motion, Poses.fit(act.main.motion.entity.keypoints)
    axis = np.array(joint.axis)
    offset = zero.turn_to(start) if joint.type == "hinge" else start.centre - zero.centre
    begin, end = float(offset @ axis), float(motion.positions[act.rest])
    if joint.range is not None:
        stop = joint.range[int(end > begin)]
        if abs(stop - end) < _NEAR_STOP * (joint.range[1] - joint.range[0]):
            end = stop
    fine = motion.along_joint(start, np.linspace(0, end - begin, 50))
    count = int(np.ceil(fine[:-1].distance(fine[1:]).sum() / 0.01)) + 1
    return _Effect(
        motion.along_joint(start, np.linspace(0, end - begin, max(count, 2))), travel=end - begin
    )


def _free_effect(
    act: Act, supports: Sequence[Motion], placed: Mapping[str, Poses], *, needed_again: bool
) -> _Effect:
    motion, last = act.main.motion, act.holds[-1]
    poses = motion.poses
    # What was shoved along with it is no landmark: the program has that where it was before.
    first = act.holds[0].first
    landmarks = [other for other in supports if other.distance(first, act.rest) < 0.08]
    support = support_of(motion, landmarks, act.rest)
    path = join(*(poses[hold.frames] for hold in act.holds))
    let_go, landed, end = poses[last.last], poses[last.rest], poses[act.rest]
    contained = support is not None and support.entity.shape in HOLLOW
    tolerance = _LOOSE if contained else None
    tumbled = let_go.axes[2] @ landed.axes[2] < 0.8
    fell = last.pinch and let_go.centre[2] - landed.centre[2] > _DROP
    dropped = bool(fell and (contained or tumbled) and not needed_again)
    if dropped:
        # A hand cannot follow it down there, so the stage ends where it was let go.
        tolerance, end = float(let_go.distance(end)) + _LOOSE, let_go
    elif last.pinch:
        # Lower it instead of dropping it. Any slide or nudge afterwards is blended in below.
        lowered = Poses(np.append(let_go.centre[:2], landed.centre[2]), landed.axes, poses.half)
        path = join(path, lowered)
    else:
        path = join(path, poses[last.last : last.rest + 1])
    if support is not None:
        # The support may have been bumped, which the program does not record.
        actual, stated = support.poses[act.rest], placed[support.name]
        turn = np.eye(3) if support.entity.is_symmetric else actual.yaw_to(stated)
        end = end.moved(turn, actual.centre, stated.centre - actual.centre)
    start = placed[motion.name]
    if act.main.rolls:
        # It rolled, and no pusher chooses which side comes up.
        path = Poses(path.centre, np.broadcast_to(start.axes, path.axes.shape), path.half)
        end = Poses(end.centre, start.axes, end.half)
    track = tidy(blend(level(path), start, end))
    if act.main.pinch:
        obstacles = [placed[other.name] for other in supports]
        if support is not None:
            around = [placed[other.name] for other in supports if other is not support]
            track = lined_up(track, placed[support.name], around)
        track = cleared(track, obstacles, is_round=motion.is_round)
    return _Effect(track, support.name if support else None, tolerance, dropped)


def compile_program(demo: Demonstration, name: str | None = None) -> Program:
    """The program that has the demonstration's effect on its entities.

    Raises:
        CompileError: if the demonstration is malformed, or nothing in it was moved.
    """
    motions = motions_of(demo)
    movable = [m for m in motions.values() if not m.entity.fixed]
    acts = acts_of([hold for motion in movable for hold in find_holds(motion, demo.hand)])
    if not acts:
        raise CompileError(
            f"None of {[m.name for m in movable]} was moved in the demonstration's "
            f"{len(demo.hand)} frames. A program needs an entity that is carried, pushed or turned."
        )
    placed = {key: Poses.fit(entity.keypoints) for key, entity in demo.entities.items()}
    stages, supports = [], list(motions.values())
    for index, act in enumerate(acts):
        motion = act.main.motion
        if (joint := motion.entity.joint) is not None:
            effect = _joint_effect(act, joint, placed[motion.name])
        else:
            again = any(later.main.motion is motion for later in acts[index + 1 :])
            others = [other for other in supports if other is not motion]
            effect = _free_effect(act, others, placed, needed_again=again)
        if effect.dropped:
            # The program does not say where it landed, so nothing can be put relative to it.
            supports.remove(motion)
        frames = tuple(map(as_points, effect.track.keypoints()))
        still_held = act.holds[-1].pinch and act.holds[-1].last == len(demo.hand) - 1
        around = [placed[k] for k in placed if k != motion.name]
        drifting = effect.travel and drifting_contact(
            act, demo.hand, effect.track[0], effect.travel
        )
        stages.append(
            Stage(
                entity=motion.name,
                contact=drifting or contact_of(act.main, demo.hand, effect.track, around),
                terminal=frames[-1],
                track=frames,
                relative_to=effect.relative_to,
                release=joint is not None or not (still_held and act is acts[-1]),
                tolerance=effect.tolerance and round(effect.tolerance, 3),
            )
        )
        placed[motion.name] = effect.track[-1]
    entities = {
        key: replace(
            entity,
            keypoints=as_points(Poses.fit(entity.keypoints).keypoints()),
            # A knob is round, but its turn is the whole point.
            symmetric=False if entity.joint and entity.is_symmetric else entity.symmetric,
        )
        for key, entity in demo.entities.items()
    }
    program = Program(entities, tuple(stages), demo.frame, name, demo.table_z)
    try:
        validate(program)
    except ProgramError as error:
        raise CompileError(f"The demonstration gives no valid program: {error}") from error
    return program

"""Where the person's fingers were, and the contact that a parallel gripper makes in their place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from effect_spec import Contact
from effect_spec.program import ROUND

from effect_perception.demonstration import Array
from effect_perception.grasps import WIDEST, Pinch, across, behind, chosen, pinches_of
from effect_perception.poses import UP, Poses, as_points, unit
from effect_perception.recording.events import hand_on
from effect_perception.recording.evidence.odometry import warped
from effect_perception.recording.fit.scene import Path
from effect_perception.recording.staging.things import Thing, World

__all__ = ["Fingers", "contact_of", "fingers_on", "on_joint", "pinch_of", "push_of"]

_GRIP = np.array([0.018, 0.007, 0.015])
"""The half sizes of a part that is only known from the fingers that closed on it."""


class Fingers(NamedTuple):
    middle: Array
    """Between the thumb and the first two fingers, in the entity's own frame."""
    gap: float


def fingers_on(world: World, path: Path, seen: Poses) -> Fingers | None:
    """As they mostly were while it was under way."""
    found = []
    for row, index in enumerate(path.views.keys[1:], 1):
        key = world.scene.keys[index]
        if hand := hand_on(key, path.move.entity):
            tips = warped(np.linalg.inv(key.placement.warp), hand.tips[:3])
            thumb, *fingers = world.at_pixels(tips, seen.centre[row])
            pair = np.array([thumb, np.mean(fingers, 0)])
            found.append([*seen[row].to_own(pair.mean(0)), np.linalg.norm(pair[1] - pair[0])])
    usual = np.median(found[len(found) // 5 : len(found) - len(found) // 4], 0) if found else None
    return None if usual is None else Fingers(usual[:3], float(usual[3]))


def contact_of(pinch: Pinch, mode: str = "pinch", approach: Array = -UP) -> Contact:
    points = pinch.middle + np.outer([-0.5, 0.5], pinch.span)
    return Contact(as_points(points), mode, as_points(unit(approach)[None])[0])


def _add_grip(thing: Thing, start: Poses, fingers: Fingers) -> None:
    """What the fingers closed on is narrow, though no solid that was fitted is: a handle beside
    the thing, or else a ridge along its top."""
    reach = fingers.middle / start.half
    side, up = int(np.abs(reach[:2]).argmax()), int(np.abs(start.axes[2]).argmax())
    if up == 2 and abs(reach[side]) > max(0.9, reach[2]):
        centre = np.sign(reach[side]) * (start.half[side] + _GRIP[0] - 0.001) * np.eye(3)[side]
        centre[2] = max(start.half[2] - _GRIP[2], 0)
        thing.extras.append(Poses(centre, np.eye(3), _GRIP[[side, 1 - side, 2]]))
        return
    top, rise = np.sign(start.axes[2, up]) * np.eye(3)[up], min(_GRIP[2], start.half[up] / 2)
    ridge = np.where(top, rise, start.half / 2)
    ridge[np.where(top, np.inf, start.half).argmin()] = _GRIP[1]
    thing.body = [
        Poses(-rise * top, np.eye(3), start.half - rise * np.abs(top)),
        Poses((start.half[up] - rise) * top, np.eye(3), ridge),
    ]


def _pinches(thing: Thing, start: Poses) -> list[Pinch]:
    pinches = list(pinches_of(start, thing.shape, thing.wall))
    for own in (*thing.extras, *thing.body[1:]):
        part = thing.placed(own, start)
        if (np.abs(own.centre) + own.half > start.half - 1e-6).any() and across(part).width < 0.03:
            pinches.append(
                across(part)._replace(
                    feature="handle" if any(own is e for e in thing.extras) else "top"
                )
            )
    return pinches


def pinch_of(
    thing: Thing,
    ends: Poses,
    around: Sequence[Poses],
    fingers: Fingers | None,
    closing: Array | None,
) -> tuple[Pinch, str | None]:
    """The pinch, and what is to be said of it."""
    start = ends[0]
    if not _pinches(thing, start) and fingers and fingers.gap < WIDEST:
        _add_grip(thing, start, fingers)
    if not (pinches := _pinches(thing, start)):
        text = (
            f"is {across(start).width:.3f} m across, too wide for the gripper. If it is hollow, "
            "say so with --shape; if it is smaller, give --size"
        )
        return across(start), text
    place = None if fingers is None else start.from_own(fingers.middle)
    pinch = chosen(pinches, ends, around, place, closing)
    if pinch.feature in ("handle", "top") and thing.shape in ROUND:
        thing.symmetric = False
    if fingers is None:
        return pinch, "was not seen in a hand, so its contact is a guess"
    departs = fingers.gap > WIDEST or np.linalg.norm(pinch.middle - place) > 0.05
    return (
        pinch,
        f"is taken by its {pinch.feature}, and not as the hand took it" if departs else None,
    )


def push_of(thing: Thing, track: Poses) -> Contact:
    travel = unit((track.centre[min(5, len(track) - 1)] - track.centre[0]) * (1 - UP))
    is_round = thing.shape in ROUND and track.axes[0, 2, 2] > 0.9
    return contact_of(behind(track[0], travel, is_round=is_round, free=True), "push")


def on_joint(thing: Thing, track: Poses, parent: Poses, fingers: Fingers | None) -> Contact:
    """A part is pushed toward its parent, and pulled from it by a handle or an edge."""
    start, slides = track[0], thing.joint is not None and thing.joint.type == "slide"
    half, (x, y, z) = start.half, start.axes.T
    own = np.zeros(3) if fingers is None else fingers.middle.clip(-0.4 * half, 0.4 * half)
    if slides:
        own = np.array([half[0], own[1], max(half[2] - 0.03, 0)])
        outward, opens = x, (track.centre[-1] - start.centre) @ x > 0
    else:
        own = np.array([own[0], half[1] - min(0.02, half[1] / 2), 0])
        turn = np.sign(start.turn_to(track[min(2, len(track) - 1)]) @ x)
        opens = np.linalg.norm(track.centre[-1] - parent.centre) > np.linalg.norm(
            start.centre - parent.centre
        )
        outward = z * turn * (1 if opens else -1)
        own[2] = half[2] * np.sign(outward @ z)
    face, along = start.from_own(own), y if slides else x
    approach = unit(-outward - UP) if abs(outward[2]) < 0.7 else -UP
    if not opens:
        return contact_of(
            Pinch(face, 0.03 * (along if abs(along[2]) < 0.7 else y)), "push", approach
        )
    return contact_of(
        Pinch(face + 0.028 * outward, 0.016 * (along if abs(along[2]) < 0.7 else y)),
        "pinch",
        approach,
    )

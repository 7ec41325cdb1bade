"""A hold's contact, restated for the entity as it stands at the start of its stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from effect_spec import Contact, Entity

from effect_perception.demonstration import Array, Hand
from effect_perception.holds import Hold, opposing_pair, touches_on
from effect_perception.poses import UP, Poses, as_points, unit

__all__ = ["contact_of"]

_SAMPLE_S = 0.2
_PRESS = 0.01
"""How far inside the surface a dragging contact is put, so that following it keeps pressing."""
_PUSHER_WIDTH = 0.04
_PUSHER_HEIGHT = 0.016


@dataclass(frozen=True)
class _Grip:
    middle: Array
    span: Array
    approach: Array
    pressing: Array
    """Zero where it is unknown."""

    def contact(self, mode: str) -> Contact:
        points = self.middle + np.outer([-0.5, 0.5], self.span)
        return Contact(as_points(points), mode, as_points(unit(self.approach)[None])[0])


def _grip_in(hold: Hold, hand: Hand, frame: int, start: Poses, *, squeezed: bool) -> _Grip | None:
    """What one frame shows, moved back to the start."""
    pose, touches = hold.motion.poses[frame], touches_on(hand, hold.motion.name)
    pair = opposing_pair(touches, pose.centre)
    if not touches or (squeezed and pair is None):
        return None
    points = pair if hand.fingertips is None else hand.fingertips
    if points is None:
        points = np.array([touches[0].point, touches[-1].point])
    # A pinch tips a light object. The hand came in as it did to one that was standing.
    tipped = hold.motion.entity.joint is None and start.axes[2] @ pose.axes[2] > 0.8
    turn = pose.yaw_to(start) if tipped else start.axes @ pose.axes.T
    pressing = sum((t.pressing for t in touches if t.pressing is not None), np.zeros(3))
    return _Grip(
        start.from_own(pose.to_own(points.mean(0))),
        turn @ (points[1] - points[0]),
        -UP if hand.pointing is None else turn @ hand.pointing,
        turn @ unit(pressing),
    )


def _typical(grips: Sequence[_Grip]) -> _Grip:
    spans = [grip.span * (1 if grip.span @ grips[0].span >= 0 else -1) for grip in grips]
    return _Grip(
        np.median([grip.middle for grip in grips], axis=0),
        np.median(spans, axis=0),
        np.median([grip.approach for grip in grips], axis=0),
        np.mean([grip.pressing for grip in grips], axis=0),
    )


def _frames(hold: Hold) -> Array:
    """A pinch is read as it closes; a push, over the first half of its travel."""
    frames = np.arange(hold.first, hold.last + 1)
    if hold.pinch:
        return frames
    gone = hold.motion.distance(hold.first, hold.frames) / max(hold.travel, 1e-9)
    early = (gone > 0.1) & (gone < 0.6)
    return frames[early] if early.any() else frames


def _across(start: Poses) -> _Grip:
    """A pinch from above across the narrowest level side."""
    level = np.abs(start.axes[2]) < np.abs(start.axes[2]).max()
    side = int(np.where(level, start.half, np.inf).argmin())
    middle = start.centre + UP * max(float(start.reach) - 0.025, 0.0)
    return _Grip(middle, 2 * start.half[side] * start.axes[:, side], -UP, np.zeros(3))


def _behind(start: Poses, travel: Array, *, is_round: bool, free: bool) -> _Grip:
    """A push from above on the side that faces away from the travel."""
    own = np.abs(start.axes.T @ travel)
    depth = start.half[0] if is_round else (start.half / np.maximum(own, 1e-9)).min()
    middle = start.centre - depth * travel
    if free:
        middle[2] += min(_PUSHER_HEIGHT - float(start.reach), 0.008)
    width = min(_PUSHER_WIDTH, float(start.half[:2].min()))
    approach = travel if abs(travel[2]) > 0.9 else -UP
    return _Grip(middle, width * np.cross(UP, travel), approach, travel)


def _centred_on_knob(grip: _Grip, entity: Entity, start: Poses) -> _Grip:
    """A part that spins about its own middle, gripped end on, is best gripped on its axis."""
    if entity.joint is None or entity.joint.type != "hinge":
        return grip
    zero = Poses.fit(entity.keypoints)
    own_axis = zero.axes.T @ unit(np.array(entity.joint.axis))
    offset = np.linalg.norm(np.cross(zero.to_own(np.array(entity.joint.origin)), own_axis))
    axis = start.axes @ own_axis
    if offset > 0.25 * np.median(zero.half) or abs(axis @ unit(grip.approach)) < 0.8:
        return grip
    middle = start.centre + ((grip.middle - start.centre) @ axis) * axis
    span = grip.span - (grip.span @ axis) * axis
    return _Grip(middle, span, axis * np.sign(axis @ grip.approach), grip.pressing)


def contact_of(hold: Hold, hands: Sequence[Hand], track: Poses) -> Contact:
    """`track` is the stage's finished path, which starts where the program has the entity."""
    start, entity = track[0], hold.motion.entity
    grips: list[_Grip] = []
    for squeezed in (True, False) if hold.pinch else (False,):
        seen = (_grip_in(hold, hands[t], t, start, squeezed=squeezed) for t in _frames(hold))
        grips = grips or [grip for grip in seen if grip is not None]
    if hold.pinch:
        grips = grips[: hold.motion.frames(_SAMPLE_S)]
        if not grips or np.linalg.norm(_typical(grips).span) < 1e-4:
            return _across(start).contact("pinch")
        return _centred_on_knob(_typical(grips), entity, start).contact("pinch")

    grip = _typical(grips) if grips else None
    point = start.centre if grip is None else grip.middle
    travel = unit(track[min(5, len(track) - 1)].from_own(start.to_own(point)) - point)
    dragged = grip is not None and grip.pressing.any() and unit(grip.pressing) @ travel < 0.6
    if grip is None or (dragged and entity.joint is None):
        # Friction on top of a free entity does not carry over to another hand. A push does.
        is_round = entity.shape in ("cylinder", "vessel")
        return _behind(start, travel, is_round=is_round, free=entity.joint is None).contact("push")
    if dragged:
        inward = unit(grip.pressing - (grip.pressing @ travel) * travel)
        grip = _Grip(grip.middle + _PRESS * inward, grip.span, grip.approach, grip.pressing)
    return grip.contact("push")

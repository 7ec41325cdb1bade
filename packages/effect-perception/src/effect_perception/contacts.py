"""A hold's contact, restated for the entity as it stands at the start of its stage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from effect_spec import Contact, Entity
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array, Hand, Touch
from effect_perception.grasps import across, behind
from effect_perception.holds import Hold, opposing_pair, touches_on
from effect_perception.poses import UP, Poses, as_points, unit

__all__ = ["PRESS", "contact_of"]

_SAMPLE_S = 0.2
_SEATED = 0.03
PRESS, _PRESS_FREE = 0.01, 0.002
"""How far inside the surface a dragging contact is put, so that following it keeps pressing.
A free entity gets less, since pressing also pins it to the table."""
_NARROW, _HANDLE = 0.066, 0.03
_KNOB_DEPTH, _RIM_DEPTH = 0.02, 0.016
_HAND_ROOM, _PALM_ROOM = 0.03, 0.007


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


def _is_bottomed(touches: Sequence[Touch], middle: Array, pointing: Array) -> bool:
    """Whether the palm rests on the entity. Going in as deep again would risk tipping it."""
    return any((middle - touch.point) @ pointing > 0.025 for touch in touches)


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
    middle = points.mean(0)
    if hold.pinch and hand.pointing is not None and _is_bottomed(touches, middle, hand.pointing):
        middle = middle - _PALM_ROOM * hand.pointing
    return _Grip(
        start.from_own(pose.to_own(middle)),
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
    """A pinch is read once it has seated; a push, over the first half of its travel."""
    frames = np.arange(hold.first, hold.last + 1)
    gone = hold.motion.distance(hold.first, hold.frames)
    if hold.pinch:
        chosen = gone > min(_SEATED, hold.travel / 3)
    else:
        chosen = (gone > 0.1 * hold.travel) & (gone < 0.6 * hold.travel)
    return frames[chosen] if chosen.any() else frames


def _across(start: Poses) -> _Grip:
    return _Grip(*across(start)[:2], -UP, np.zeros(3))


def _behind(start: Poses, travel: Array, *, is_round: bool, free: bool) -> _Grip:
    approach = travel if abs(travel[2]) > 0.9 else -UP
    return _Grip(*behind(start, travel, is_round=is_round, free=free)[:2], approach, travel)


def _has_room(point: Array, others: Sequence[Poses]) -> bool:
    """Whether a hand, which widens toward the wrist, can come down to the point."""
    heights, widths = np.array([[0.03, 0.08, 0.14]]).T, np.array([[0.0, 0.03, 0.04]]).T
    return not any(
        (np.abs(other.to_own(point + heights * UP)) < other.half + widths).all(axis=1).any()
        for other in others
    )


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
    inward = axis * np.sign(axis @ grip.approach)
    # Near its top, so that the fingers close without scraping its base.
    depth = min((grip.middle - start.centre) @ inward, _KNOB_DEPTH - np.abs(own_axis) @ zero.half)
    span = grip.span - (grip.span @ axis) * axis
    return _Grip(start.centre + depth * inward, span, inward, grip.pressing)


def _squared_on_rim(grip: _Grip, entity: Entity, start: Poses) -> _Grip:
    """Fingers slip off a round wall if they close askew, or deep down where it curves in.

    To square up, the hand turns half of the way and moves round the other half.
    """
    up, own = start.axes[:, 2], start.to_own(grip.middle)
    radius, width = np.hypot(*own[:2]), np.linalg.norm(grip.span)
    if (
        entity.shape != "vessel"
        or entity.joint is not None
        or not width < radius < 1.1 * start.half[0]
    ):
        return grip
    outward = unit(grip.middle - start.centre - own[2] * up)
    span = grip.span * np.sign(grip.span @ outward)
    skew = np.arctan2(np.cross(outward, span) @ up, outward @ span)
    half_way = Rotation.from_rotvec(skew / 2 * up).as_matrix()
    height = max(own[2], start.half[2] - _RIM_DEPTH)
    radius = max(radius, start.half[0] - 1.3 * (entity.wall or np.inf))
    middle = start.centre + radius * half_way @ outward + height * up
    span = unit(span) * min(width, entity.wall or width)
    return _Grip(middle, span @ half_way, grip.approach @ half_way, grip.pressing)


def _leaning_clear(grip: _Grip, before: Sequence[Hand], others: Sequence[Poses]) -> _Grip:
    """Under an overhang, the approach is the way that the hand came and not the way it pointed."""
    tips = np.array([hand.fingertips.mean(0) for hand in before if hand.fingertips is not None])
    far = np.flatnonzero(np.linalg.norm(tips.reshape(-1, 3) - grip.middle, axis=1) > 0.1)
    if not len(far):
        return grip
    came, closing = grip.middle - tips[far[-1]], unit(grip.span)
    came = unit(came - (came @ closing) * closing)

    def room(approach: Array) -> float:
        arm = grip.middle - np.outer(np.linspace(0.08, 0.2, 5), approach)
        arm = np.concatenate([arm - 0.05 * closing, arm + 0.05 * closing])
        return min((other.gap(arm) for other in others), default=np.inf)

    pointing = unit(grip.approach)
    better = came @ pointing > 0.75 and room(pointing) < min(0.02, room(came) - 0.02)
    return replace(grip, approach=came) if better else grip


def _seen(hold: Hold, hands: Sequence[Hand], start: Poses) -> _Grip | None:
    """The hold's typical grip. A pinch is read from frames that show a squeeze, if any do."""
    for squeezed in (True, False) if hold.pinch else (False,):
        seen = (_grip_in(hold, hands[t], t, start, squeezed=squeezed) for t in _frames(hold))
        if grips := [grip for grip in seen if grip is not None]:
            return _typical(grips[: hold.motion.frames(_SAMPLE_S)] if hold.pinch else grips)
    return None


def _push(hold: Hold, grip: _Grip | None, track: Poses, others: Sequence[Poses]) -> Contact:
    start, entity = track[0], hold.motion.entity
    free = entity.joint is None
    point = start.centre if grip is None else grip.middle
    travel = unit(track[min(5, len(track) - 1)].from_own(start.to_own(point)) - point)
    pusher = _behind(start, travel, is_round=hold.motion.is_round, free=free)
    if hold.rolls and start.half[:2].min() < _NARROW / 2:
        return _across(start).contact("pinch")  # No push can steer what rolls.
    if grip is None:
        return pusher.contact("push")
    dragged = grip.pressing.any() and unit(grip.pressing) @ travel < 0.6
    if free and (dragged or hold.rolls) and _has_room(pusher.middle - _HAND_ROOM * travel, others):
        return pusher.contact("push")  # Friction carries over to another hand less well.
    if not dragged:
        return grip.contact("push")
    if travel @ unit(grip.approach) < -0.8 and grip.pressing @ travel < 0.3:
        # Only friction pulls toward the palm, and two fingers give more of it than one.
        span = _HANDLE * unit(grip.pressing)
        return replace(grip, middle=grip.middle + span, span=span).contact("pinch")
    if free:
        # Side by side and in line with the centre, the fingers drag it without turning it.
        left = unit(np.cross(UP, travel))
        middle = grip.middle - ((grip.middle - start.centre) @ left) * left
        grip = replace(grip, middle=middle, span=np.linalg.norm(grip.span) * left)
    inward = unit(grip.pressing - (grip.pressing @ travel) * travel)
    return replace(grip, middle=grip.middle + (_PRESS_FREE if free else PRESS) * inward).contact(
        "push"
    )


def contact_of(hold: Hold, hands: Sequence[Hand], track: Poses, others: Sequence[Poses]) -> Contact:
    """`track` is the stage's finished path, which starts where the program has the entity."""
    start, entity = track[0], hold.motion.entity
    grip = _seen(hold, hands, start)
    if not hold.pinch:
        return _push(hold, grip, track, others)
    if grip is None or np.linalg.norm(grip.span) < 1e-4:
        return _across(start).contact("pinch")
    grip = _squared_on_rim(_centred_on_knob(grip, entity, start), entity, start)
    return _leaning_clear(grip, hands[: hold.first + 1], others).contact("pinch")

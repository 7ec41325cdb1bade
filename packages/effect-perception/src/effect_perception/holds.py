"""Cuts a demonstration into holds: stretches in which the hand pinches or pushes one entity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_closing

from effect_perception.demonstration import Array, Hand, Touch
from effect_perception.motion import Motion
from effect_perception.poses import unit

__all__ = ["Hold", "find_holds", "opposing_pair", "runs", "touches_on"]

_GAP_S = 0.4
"""Contact that comes back within this time was never lost."""
_SHORTEST_PINCH_S = 0.15
_LIFT = 0.03
_OPENED = 0.1
"""Fingers that part by this share of their widest gap have let go."""


@dataclass(frozen=True)
class Hold:
    """Frames `first` to `last`, both included. The entity has come to rest by frame `rest`."""

    motion: Motion
    first: int
    last: int
    rest: int
    pinch: bool
    touched: bool

    @property
    def frames(self) -> slice:
        return slice(self.first, self.last + 1)

    @property
    def travel(self) -> float:
        """The farthest that the entity got from where the hold began, in metres."""
        end = self.last if self.pinch else self.rest
        return float(self.motion.distance(self.first, slice(self.first, end + 1)).max())

    @property
    def rolls(self) -> bool:
        """Whether a free entity tumbled along as it was pushed."""
        ups = self.motion.poses.axes[self.frames, 2]
        return not self.pinch and self.motion.entity.joint is None and (ups @ ups[0]).min() < 0.8

    @property
    def joint_travel(self) -> float:
        return float(self.motion.positions[self.rest] - self.motion.positions[self.first])


def touches_on(hand: Hand, entity: str) -> list[Touch]:
    return [touch for touch in hand.touches if touch.entity == entity]


def opposing_pair(touches: Sequence[Touch], centre: Array) -> Array | None:
    """The two touch points that best squeeze the entity between them, if any do."""
    if len(touches) < 2:
        return None
    points = np.array([touch.point for touch in touches])
    pressing = np.array(
        [unit(centre - t.point) if t.pressing is None else t.pressing for t in touches]
    )
    opposition = -pressing @ pressing.T
    # An open hand wedged inside something also presses both ways, but outward.
    inward = np.einsum("ijk,ik->ij", points[None] - points[:, None], pressing) > -0.004
    opposition *= inward & inward.T
    best = np.unravel_index(opposition.argmax(), opposition.shape)
    return points[list(best)] if opposition[best] > 0.6 else None


def runs(flags: Array) -> list[tuple[int, int]]:
    """The first and last index of each stretch of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [(first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]


def _bridged(flags: Array, gap: int) -> Array:
    return np.asarray(binary_closing(np.pad(flags, gap), np.ones(gap + 1, dtype=bool))[gap:-gap])


def _finger_gaps(hands: Sequence[Hand]) -> Array:
    """For each frame, the gap as a share of the widest seen; NaN where it is unknown."""
    tips = [hand.fingertips for hand in hands]
    gaps = np.array(
        [np.nan if pair is None else np.linalg.norm(pair[1] - pair[0]) for pair in tips]
    )
    return np.asarray(gaps / (np.fmax.reduce(gaps) + 1e-9))


def _straddles(hand: Hand, touches: Sequence[Touch]) -> bool:
    """Whether both fingers touch."""
    if hand.fingertips is None:
        return False
    nearest = [np.linalg.norm(hand.fingertips - touch.point, axis=1).argmin() for touch in touches]
    return len(set(nearest)) == 2


def _hangs_until(motion: Motion, first: int, last: int, touched: Array, gaps: Array) -> int:
    """A pinch's true end. What is carried on in fingers that have not opened is still held, even
    if it rests against only one of them."""
    centre = motion.poses.centre
    bottom = centre[:, 2] - motion.poses.reach
    hangs = touched & (gaps < np.fmin(gaps[last] + _OPENED, 0.8))
    hangs &= np.minimum(bottom, bottom[last]) > bottom[first] + _LIFT / 2
    end = last + int(np.append(hangs[last + 1 :], False).argmin())
    carried_on = np.hypot(*(centre[end] - centre[last])[:2]) > _LIFT
    return end if carried_on or end == len(hangs) - 1 else last


def find_holds(motion: Motion, hands: Sequence[Hand]) -> list[Hold]:
    """All of them, accidents included. With no touch on record, each movement is one."""
    touches = [touches_on(hand, motion.name) for hand in hands]
    gap, poses = motion.frames(_GAP_S), motion.poses
    was_touched = any(touches)
    active = _bridged(np.array(list(map(bool, touches))) if was_touched else motion.moving, gap)
    opposed = np.array([pair is not None for pair in map(opposing_pair, touches, poses.centre)])
    gaps = _finger_gaps(hands)
    if motion.entity.joint is not None:
        # Fingers that stay half closed around a sloping knob hold it, however they press.
        opposed |= (gaps > 0.2) & (gaps < 0.7) & np.array(list(map(_straddles, hands, touches)))
    # Neither an open hand jammed onto something nor a shut one wedged in a handle is pinching.
    opposed &= ~((gaps > 0.95) | (gaps < 0.005))
    pinched = _bridged(opposed, gap)
    for first, last in runs(pinched):
        pinched[first : last + 1] = last + 1 - first >= motion.frames(_SHORTEST_PINCH_S)

    spans = []
    if motion.entity.joint is not None:
        for first, last in runs(active):
            # Fingers skid on a knob, so even a brief squeeze while it moves counts.
            squeezed = (opposed & motion.moving)[first : last + 1].sum()
            spans.append((first, last, bool(squeezed >= motion.frames(_SHORTEST_PINCH_S))))
    else:
        bottom = poses.centre[:, 2] - poses.reach
        for first, last in runs(pinched):
            pinched[last : _hangs_until(motion, first, last, active, gaps) + 1] = True
        spans += [(first, last, True) for first, last in runs(pinched)]
        for first, last in runs(active & ~pinched):
            # Whatever leaves its support is being carried, however the fingers were seen.
            spans.append(
                (first, last, bool(bottom[first : last + 1].max() > bottom[first] + _LIFT))
            )
    holds = []
    for first, last, pinch in sorted(spans):
        # The entity's later motion is not this hold's doing once the hand has hold of it again.
        again = [begin for begin, _, firm in spans if begin > last and (firm or not pinch)]
        rest = min([motion.rest_after(last), *(begin - 1 for begin in again)])
        holds.append(Hold(motion, max(first - 1, 0), last, rest, pinch, was_touched))
    return holds

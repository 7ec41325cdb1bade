"""A contact that slides or rolls over a part while its joint moves."""

from collections.abc import Sequence

import numpy as np
from effect_spec import Contact

from effect_perception.contacts import PRESS
from effect_perception.demonstration import Array, Hand
from effect_perception.holds import opposing_pair, touches_on
from effect_perception.intent import Act
from effect_perception.poses import UP, Poses, as_points, unit

__all__ = ["drifting_contact"]

_SHARES = np.linspace(0.02, 0.98, 17)
"""Of the joint's travel. The very ends show the hand arriving and leaving."""
_LEAST_DRIFT = 0.012
_STANDOFF = 0.015
"""About how far behind a push an executor comes down."""
_RUN_IN = 0.045
"""The approach is the direction of this much of the hand's way to the contact."""


def _moments(act: Act, hands: Sequence[Hand], travel: float) -> Array:
    """For each share, the last frame with a touch before the joint went farther."""
    motion, first = act.main.motion, act.holds[0].first
    held = range(first, act.holds[-1].last + 1)
    frames = np.array([t for t in held if touches_on(hands[t], motion.name)], dtype=int)
    if not len(frames):
        return frames
    share = (motion.positions[frames] - motion.positions[first]) / travel
    picks = [np.flatnonzero(share <= wanted).max(initial=0) for wanted in _SHARES]
    return frames[np.minimum(picks, np.argmax(share >= share.max() - _SHARES[0]))]


def _strokes(path: Array, at: Array) -> bool:
    """Whether the hand went to and fro, working the part along by friction a little at a time."""
    lengths = [np.linalg.norm(np.diff(p, axis=0), axis=1).sum() for p in (path[at[0] :], path[at])]
    return bool(lengths[0] > 2 * lengths[1])


def _turns(hands: Sequence[Hand]) -> bool:
    """Whether the hand pointed more than one way, or no known way. It can then follow the part."""
    ways = np.array([hand.pointing for hand in hands if hand.pointing is not None])
    return not len(ways) or bool((ways @ unit(ways.mean(0))).min() < np.cos(0.25))


def _came(path: Array, distance: float) -> Array:
    """The direction in which a path covered this much of the way to its end."""
    far = np.flatnonzero(np.linalg.norm(path - path[-1], axis=1) > distance)
    return unit(path[-1] - path[far.max(initial=0)])


def drifting_contact(
    act: Act, hands: Sequence[Hand], start: Poses, travel: float
) -> Contact | None:
    """The contact, if a hand that does not turn failed to keep one place on the part.

    `start` is the part's pose where the stage begins, and `travel` how far its joint then moves.
    """
    motion = act.main.motion
    if act.main.pinch and motion.entity.joint is not None and motion.entity.joint.type == "slide":
        return None  # A pinch that moves on something that does not turn is only slipping.
    if _turns(hands[: act.holds[0].first + 1]):
        return None
    at = _moments(act, hands, travel)
    seen = [hand.fingertips for hand in hands[: at.max(initial=0) + 1]]
    tips = np.array([pair for pair in seen if pair is not None])
    if not len(at) or len(tips) < len(seen):
        return None
    poses = motion.poses[at]
    path = tips.mean(1)
    own = poses.to_own(path[at])
    run_in = start.from_own(poses[0].to_own(path[: at[0] + 1]))
    drift = start.from_own(own)
    nudged = motion.along_joint(start, np.array([np.copysign(1e-3, travel)]))[0]
    ways = unit(nudged.from_own(own) - drift)
    # What is pushed up is met from the side, which only the hand's own way can show.
    lifted = not act.main.pinch and ways[0, 2] > 0.5
    if (np.ptp(own, axis=0).max() < _LEAST_DRIFT and not lifted) or _strokes(path, at):
        return None
    back = start.axes @ poses.axes.swapaxes(1, 2)
    spans = tips[at, 1] - tips[at, 0]
    widths = np.linalg.norm(spans, axis=1)
    touches = [touches_on(hands[t], motion.name) for t in at]
    squeezed = np.array([pair is not None for pair in map(opposing_pair, touches, poses.centre)])
    squeezed &= widths > 1e-4
    pinch = act.main.pinch and squeezed[:6].sum() >= 3
    if pinch:
        middle, span = drift[0], (back @ spans[..., None])[squeezed.argmax(), :, 0]
    else:
        known = [[t.pressing for t in some if t.pressing is not None] for some in touches]
        pressing = unit(np.einsum("nij,nj->ni", back, [sum(p, np.zeros(3)) for p in known]))
        drift += PRESS * (pressing - (pressing * ways).sum(1, keepdims=True) * ways)
        # A hand that did not come from behind shows no room there to stand off in.
        middle = drift[0] + _STANDOFF * ways[0] * min(1 - _came(run_in, _STANDOFF) @ ways[0], 1)
        span = back[0] @ unit(spans[0]) * np.median(widths[: len(at) // 2])
    points = as_points(middle + np.outer([-0.5, 0.5], span))
    came = _came(run_in, _RUN_IN)
    approach = as_points((came if came.any() else -UP)[None])[0]
    return Contact(points, "pinch" if pinch else "push", approach, as_points(drift))

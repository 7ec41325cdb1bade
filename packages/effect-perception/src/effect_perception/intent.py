"""Decides which holds were meant, and which of them are one act."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from effect_perception.holds import Hold

__all__ = ["Act", "acts_of"]

_LEAST_CARRY = 0.025
_LEAST_PUSH = 0.05
_LEAST_JOINT_TRAVEL = {"slide": 0.025, "hinge": 0.25}
_LEAST_OF_ALL = 0.004
"""A smaller motion than the others counts when it is the only one, down to this."""


@dataclass(frozen=True)
class Act:
    """What becomes one stage: holds of one entity, which has settled for good by frame `rest`."""

    holds: tuple[Hold, ...]
    rest: int

    @property
    def main(self) -> Hold:
        """The hold that did most of the work."""
        return max(self.holds, key=lambda hold: hold.travel)


def _is_large(hold: Hold) -> bool:
    if (joint := hold.motion.entity.joint) is None:
        return hold.travel > (_LEAST_CARRY if hold.pinch else _LEAST_PUSH)
    least = _LEAST_JOINT_TRAVEL[joint.type]
    if joint.range is not None:
        least = min(least, 0.4 * (joint.range[1] - joint.range[0]))
    return abs(hold.joint_travel) > least


def _fell(hold: Hold) -> bool:
    """Whether a free entity only dropped or toppled, which nobody does by pushing."""
    if hold.pinch or hold.motion.entity.joint is not None:
        return False
    before, after = hold.motion.poses[hold.first], hold.motion.poses[hold.rest]
    shift = after.centre - before.centre
    toppled = (after.axes @ before.axes.T)[2, 2] < 0.5 and np.hypot(*shift[:2]) < 3 * before.reach
    return bool(toppled or (not hold.touched and -shift[2] > 3 * np.hypot(*shift[:2])))


def _rank(hold: Hold) -> tuple[bool, bool, bool, float]:
    return hold.touched, hold.pinch, hold.motion.entity.joint is not None, hold.travel


def _is_side_effect(hold: Hold, others: Sequence[Hold]) -> bool:
    """One hand does one thing at a time: what else moves meanwhile was bumped or carried along."""
    moving = np.flatnonzero(hold.motion.moving[hold.frames]) + hold.first
    return any(
        other.motion is not hold.motion
        and _rank(other) > _rank(hold)
        and 2 * np.count_nonzero((other.first <= moving) & (moving <= other.rest)) >= len(moving)
        for other in others
    )


def _split(holds: list[Hold]) -> list[list[Hold]]:
    """Consecutive holds of one entity are one act, unless they are different kinds of thing."""
    if holds[0].motion.entity.joint is not None:
        return [list(run) for _, run in groupby(holds, lambda hold: hold.joint_travel > 0)]
    carried = max((hold.travel for hold in holds if hold.pinch), default=0.0)
    # A short push before or after a carry is a nudge: only where it left the entity matters.
    kept = [hold for hold in holds if hold.pinch or hold.travel > carried / 2]
    return [list(run) for _, run in groupby(kept, lambda hold: hold.pinch)]


def acts_of(holds: Sequence[Hold]) -> list[Act]:
    """The acts in order, with bumps dropped and regrasps and fumbles merged."""
    holds = sorted(holds, key=lambda hold: hold.first)
    large = [hold for hold in holds if _is_large(hold) and not _fell(hold)]
    meant = [hold for hold in large if not _is_side_effect(hold, large)]
    if not meant:
        small = [h for h in holds if h.touched and h.travel > _LEAST_OF_ALL + 4 * h.motion.noise]
        meant = sorted(small, key=lambda hold: hold.travel)[-1:]
    groups = [
        group for _, run in groupby(meant, lambda hold: hold.motion) for group in _split(list(run))
    ]
    acts = []
    for group, following in zip(groups, [*groups[1:], None], strict=False):
        until = np.inf if following is None else following[0].first
        own = [
            h for h in holds if h.motion is group[0].motion and group[-1].first <= h.first < until
        ]
        rest = max(group[-1].last, min(own[-1].rest, until)) if own else group[-1].rest
        acts.append(Act(tuple(group), int(rest)))
    return acts

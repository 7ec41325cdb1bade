"""A hand and forearm of capsules, and how it acts out a program."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from effect_spec import Program
from pewam_control.geometry import Array, Box, cross, norm, unit
from pewam_control.sim.shapes import box_of

__all__ = ["BONES", "Moment", "acted", "bones_of"]

_FINGER = 0.0085
BONES = (*[(_FINGER, 0.042), (0.01, 0.05)] * 4, (0.026, 0.05), (0.026, 0.05), (0.028, 0.35))
"""Each capsule's radius and length: a thumb and three fingers, the palm, the forearm."""
_PHASES = np.cumsum([0, 0.3, 0.8, 0.2, 1.6, 0.2, 0.7, 0.3])
"""A stage in seconds: waiting, reaching, closing, moving, opening, leaving, waiting."""


class Moment(NamedTuple):
    keypoints: dict[str, Array]
    tips: Array
    """Where the thumb and the fingers press, shape (2, 3)."""
    approach: Array


def bones_of(moment: Moment, shoulder: Array) -> Array:
    """Each capsule's first end and its direction, shape (bones, 2, 3)."""
    middle, up = moment.tips.mean(0), -moment.approach
    closing = unit(moment.tips[1] - moment.tips[0])
    side, half = cross(up, closing), norm(moment.tips[1] - middle) + _FINGER
    knuckles, bones = middle + 0.095 * up, []
    for sign, offset in (-1, 0.0), (1, -0.018), (1, 0.0), (1, 0.018):
        tip = middle + sign * half * closing + offset * side
        lean = unit(up + 0.2 * sign * closing)
        joint = tip + BONES[0][1] * lean
        bones += [(tip, lean), (joint, unit(knuckles + offset * side - joint))]
    arm = unit(shoulder - knuckles)
    bones += [(knuckles + offset * side, unit(arm + up)) for offset in (-0.014, 0.014)]
    return np.array([*bones, (knuckles + 0.05 * unit(arm + up), arm)])


def _eased(share: float) -> float:
    share = min(max(share, 0.0), 1.0)
    return share**3 * (10 - 15 * share + 6 * share**2)


def acted(
    program: Program, shoulder: Array, seconds: float | None, rate: float
) -> Iterator[Moment]:
    """One moment for each frame. `seconds` stretches or squeezes the whole."""
    natural = float(_PHASES[-1]) * len(program.stages)
    for time in np.linspace(0, natural, round((seconds or natural) * rate), endpoint=False):
        index, own = int(time // _PHASES[-1]), time % _PHASES[-1]
        _, reach, close, move, release, leave, _ = map(
            _eased, (own - _PHASES[:-1]) / np.diff(_PHASES)
        )
        stage, before = program.stages[index], program.keypoints_before(index)
        path = np.array([before[stage.entity], *stage.track, stage.terminal])
        step, share = divmod(min(move, 1 - 1e-9) * (len(path) - 1), 1)
        start = box_of(path[0])
        pose = Box.of((1 - share) * path[int(step)] + share * path[int(step) + 1])
        pose = pose._replace(half=start.half)
        tips = pose.from_own(start.to_own(np.array(stage.contact.points)))
        approach = pose.rotation @ start.rotation.T @ np.array(stage.contact.approach)
        slack = 1 - close + release
        if stage.contact.mode == "push":
            back = unit((tips.mean(0) - pose.centre) * [1, 1, 0])
            # The fingers press, and the thumb rests behind them.
            tips = tips.mean(0) + np.outer([0.019, 0.017], back) + 0.02 * slack * back
        else:
            tips = tips + 0.012 * slack * np.outer([-1, 1], unit(tips[1] - tips[0]))
        away = 1 - reach + leave
        tips = tips - 0.16 * away * approach + 0.6 * away**2 * (shoulder - tips.mean(0))
        keypoints = {name: np.array(points) for name, points in before.items()}
        yield Moment(keypoints | {stage.entity: pose.keypoints()}, tips, approach)

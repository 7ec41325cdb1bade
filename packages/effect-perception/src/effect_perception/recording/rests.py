"""Divides an entity's time into moves and rests, so that a hand over it never seems to move it."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from effect_perception.demonstration import Array

__all__ = ["Move", "clearest", "find_moves", "rests_of"]

_PAUSE_S = 0.45


class Move(NamedTuple):
    """Indices of the last still sample before it and the first after it."""

    first: int
    last: int


def find_moves(times: Array, apart: Callable[[Array, Array], Array], least: float) -> list[Move]:
    """`apart` measures between samples. A move goes at least `least` from where it began."""
    indices = np.arange(len(times))
    ahead = np.minimum(np.searchsorted(times, times + 0.19), len(times) - 1)
    later = np.minimum(np.searchsorted(times, times + 0.99), len(times) - 1)
    # The longer look catches a slow drift that each short one would pass as noise.
    steps, drifts = apart(indices, ahead), apart(indices, later)
    runs: list[Move] = []
    for index in indices[(steps > least / 6) | ((drifts > least / 4) & (steps > drifts / 8))]:
        if runs and times[index] - times[runs[-1].last] < _PAUSE_S:
            runs[-1] = Move(runs[-1].first, int(ahead[index]))
        else:
            runs.append(Move(int(index), int(ahead[index])))
    spans = [np.arange(run.first, run.last + 1) for run in runs]
    far = [apart(np.full_like(span, span[0]), span).max() > least for span in spans]
    return [run for run, is_far in zip(runs, far, strict=True) if is_far]


def rests_of(moves: list[Move], count: int) -> list[slice]:
    """One before each move and one after the last."""
    around = pairwise([Move(0, 0), *moves, Move(count - 1, count - 1)])
    return [slice(before.last, after.first + 1) for before, after in around]


def clearest(rest: slice, areas: Array) -> int:
    """The sample of a rest that shows most of the entity, and the later of equals."""
    shown = areas[rest]
    return int(rest.start + np.flatnonzero(shown >= 0.98 * shown.max())[-1])

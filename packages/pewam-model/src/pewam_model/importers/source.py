"""What every importer gives: episodes that are named first, and read one at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pewam_control.episode import Episode
from pewam_control.geometry import Array, to_rotvec

__all__ = ["Source", "measured_actions"]


class Source(NamedTuple):
    name: str
    read: Callable[[int], Episode]
    """Takes the size of the views that are wanted, or 0 for none. It is sent to a worker."""


def measured_actions(position: Array, rotation: Array, squeezing: Array) -> Array:
    """What the hand did next. Another controller's own commands would mean nothing to the loop."""
    following = np.minimum(np.arange(len(position)) + 1, len(position) - 1)
    turns = to_rotvec(rotation[following] @ rotation.swapaxes(1, 2))
    return np.column_stack([position[following] - position, turns, np.where(squeezing, 1.0, -1.0)])

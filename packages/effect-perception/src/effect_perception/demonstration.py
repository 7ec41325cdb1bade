"""The compiler's input: what the entities did, and where a hand touched them.

Everything is in metres, in one frame with z up, sampled at a steady rate. A simulator, a depth
camera or a video can fill it in, so it says nothing about a robot.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from effect_spec import Entity
from numpy.typing import NDArray

__all__ = ["Array", "CompileError", "Demonstration", "Hand", "Touch"]

Array = NDArray[Any]


class CompileError(ValueError):
    """The demonstration gives no program. The message names the cause."""


@dataclass(frozen=True)
class Touch:
    """A place where the hand touches an entity."""

    entity: str
    point: Array
    pressing: Array | None = None
    """The unit direction in which the hand presses there, if known."""


@dataclass(frozen=True)
class Hand:
    """The evidence about the hand in one frame. All of it may be missing."""

    touches: tuple[Touch, ...] = ()
    fingertips: Array | None = None
    """The two opposing fingertips, shape (2, 3)."""
    pointing: Array | None = None
    """The unit direction from the palm to the fingertips."""


@dataclass(frozen=True)
class Demonstration:
    """One recording of a task."""

    entities: Mapping[str, Entity]
    """Each entity in the first frame, with its shape, its joint and whether it is fixed."""
    tracks: Mapping[str, Array]
    """Keypoints, shape (frames, 8, 3). An entity with no track stood still."""
    hand: Sequence[Hand]
    """One for each frame."""
    rate_hz: float = 20.0
    frame: Literal["base", "table"] = "base"
    table_z: float | None = None

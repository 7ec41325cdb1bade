"""Why a run did not complete."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

__all__ = ["Failure", "Kind", "place"]

Kind = Literal[
    "never grasped",
    "dropped",
    "blocked",
    "out of reach",
    "wider than the gripper",
    "bad command",
    "out of time",
    "stopped",
    "missed the terminal",
    # Only a judge, who sees the true scene, gives these.
    "never moved",
    "left the track",
    "not released",
]


@dataclass(frozen=True)
class Failure:
    kind: Kind
    stage: int
    message: str
    """A whole sentence that says what happened and where."""


def place(point: Iterable[float]) -> str:
    """A point as messages give it."""
    return "({:.3f}, {:.3f}, {:.3f})".format(*point)

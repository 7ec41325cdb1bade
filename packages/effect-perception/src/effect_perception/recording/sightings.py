"""What is kept of a key frame once its images are gone, and how following can fail."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from effect_perception.demonstration import CompileError
from effect_perception.recording.masks import Patch

__all__ = ["Sighting", "TrackError", "look_alike", "only_a_part"]


class Sighting(NamedTuple):
    frame: int
    patch: Patch | None
    """None while the entity is hidden."""
    moved: bool = False
    """False if it is as it was, or only partly covered."""
    turn: float = 0.0
    """Radians that its points turned in the image since the last key frame."""


class TrackError(CompileError):
    """The recording cannot be trusted from `frame` on.

    `kind` is "lost", "look-alike", "ambiguous", "no depth", "no motion", "no object" or
    "camera moved".
    """

    def __init__(self, kind: str, frame: int, entity: str | None, text: str) -> None:
        super().__init__(f"frame {frame}: {text}")
        self.kind, self.frame, self.entity = kind, frame, entity
        self.sightings: Mapping[str, Sequence[Sighting]] = {}
        """The masks so far, for a preview."""


def look_alike(name: str, frame: int) -> TrackError:
    text = (
        f"{name!r} cannot be told from a look-alike. Keep look-alikes apart and in view, or take "
        "them off the table, and record again."
    )
    return TrackError("look-alike", frame, name, text)


def only_a_part(name: str) -> TrackError:
    text = (
        f"something under or beside {name!r} moves with it, so its prompt picks only a part of "
        "the object. Give a --box round all of it."
    )
    return TrackError("no object", 0, name, text)

"""The values that make up a program.

All are frozen and hashable; `dataclasses.replace` makes a changed copy. Constructors expect tuples
and check nothing: `validate` does that.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import dist
from typing import Any

from .frozen import freeze

__all__ = [
    "DOWN",
    "FRAMES",
    "HOLLOW",
    "JOINT_TYPES",
    "MODES",
    "ROUND",
    "SHAPES",
    "Contact",
    "Entity",
    "Joint",
    "Keypoints",
    "Part",
    "Point",
    "Program",
    "Stage",
]

Point = tuple[float, ...]
"""Metres along x, y and z; in an image, pixels along x and y."""
Keypoints = tuple[Point, ...]
"""A box's 8 corners at index `4x + 2y + z`; in an image, 4 corners at index `2x + y`."""

FRAMES = ("base", "table", "image")
SHAPES = ("box", "cylinder", "vessel", "bin")
ROUND = ("cylinder", "vessel")
HOLLOW = ("vessel", "bin")
MODES = ("pinch", "push")
JOINT_TYPES = ("slide", "hinge")
DOWN: Point = (0.0, 0.0, -1.0)
DEFAULT_TOLERANCE = 0.015


class _FreezesMappings:
    def __post_init__(self) -> None:
        for name in ("entities", "appearance", "extensions"):
            if (mapping := getattr(self, name, None)) is not None:
                object.__setattr__(self, name, freeze(mapping))


@dataclass(frozen=True)
class Joint(_FreezesMappings):
    """A slide along, or a hinge about, the line through `origin`.

    Its position is 0 at the program's start; `range` is in metres or radians.
    """

    type: str
    axis: Point
    origin: Point
    range: tuple[float, float] | None = None
    parent: str | None = None
    extensions: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Part(_FreezesMappings):
    """One piece of an entity's solid, in the program's frame with the entity at its start."""

    keypoints: Keypoints
    shape: str = "box"
    wall: float | None = None
    extensions: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Entity(_FreezesMappings):
    """An object, where it is at the program's start."""

    keypoints: Keypoints
    shape: str = "box"
    wall: float | None = None
    symmetric: bool | None = None
    fixed: bool = False
    joint: Joint | None = None
    appearance: Mapping[str, Any] | None = None
    extensions: Mapping[str, Any] | None = None
    estimated: bool = False
    """Its size and place are estimates."""
    parts: tuple[Part, ...] = ()
    """If given, the solid is their union, and `keypoints` is only the box that is tracked."""

    @property
    def is_symmetric(self) -> bool:
        """Whether its turn about its own z means nothing."""
        return self.shape in ROUND if self.symmetric is None else self.symmetric

    @property
    def color(self) -> Point | None:
        """The appearance's `color`, if that is red, green and blue from 0 to 1."""
        given = (self.appearance or {}).get("color")
        parts = tuple(given) if isinstance(given, (tuple, list)) else ()
        valid = all(isinstance(part, (int, float)) and 0 <= part <= 1 for part in parts)
        return parts if valid and len(parts) == 3 else None


@dataclass(frozen=True)
class Contact(_FreezesMappings):
    """Two points at which the entity is held or touched, with it at the stage's start."""

    points: tuple[Point, ...]
    mode: str = "pinch"
    approach: Point = DOWN
    drift: tuple[Point, ...] = ()
    """Where the contact's middle has slid to, at even steps of a joint's travel."""
    extensions: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Stage(_FreezesMappings):
    """One entity's motion along `track` to `terminal`."""

    entity: str
    contact: Contact
    terminal: Keypoints
    track: tuple[Keypoints, ...] = ()
    relative_to: str | None = None
    release: bool = True
    dwell_s: float = 0.0
    tolerance: float | None = None
    extensions: Mapping[str, Any] | None = None
    binding: bool = False
    """The track binds, as in a pour. Otherwise it only suggests a way, as in a carry."""


@dataclass(frozen=True)
class Program(_FreezesMappings):
    """Named entities, and the stages that move them in turn."""

    entities: Mapping[str, Entity]
    stages: tuple[Stage, ...]
    frame: str = "base"
    name: str | None = None
    table_z: float | None = None
    extensions: Mapping[str, Any] | None = None

    @property
    def version(self) -> int:
        """The earliest version of the format that holds it, which is the one that is written."""
        newer = any(entity.estimated or len(entity.parts) for entity in self.entities.values())
        return 2 if newer or any(stage.binding for stage in self.stages) else 1

    @property
    def table_height(self) -> float:
        """`table_z`, or else the lowest start keypoint; 0 in an image."""
        if self.frame == "image":
            return 0.0
        if self.table_z is not None:
            return self.table_z
        return min(point[2] for entity in self.entities.values() for point in entity.keypoints)

    def keypoints_before(self, stage_index: int) -> dict[str, Keypoints]:
        """Where every entity is when that stage starts; `len(stages)` gives the end."""
        keypoints = {name: entity.keypoints for name, entity in self.entities.items()}
        keypoints.update((stage.entity, stage.terminal) for stage in self.stages[:stage_index])
        return keypoints

    def tolerance(self, stage_index: int) -> float:
        """The stage's tolerance in metres: its own, or else the default.

        That is 0.015, or a quarter of the farthest that a keypoint gets from its start if less.
        """
        stage = self.stages[stage_index]
        if stage.tolerance is not None:
            return stage.tolerance
        start = self.keypoints_before(stage_index)[stage.entity]
        farthest = 0.0
        for frame in (stage.terminal, *stage.track):
            farthest = max(farthest, *map(dist, start, frame))
            if farthest / 4 >= DEFAULT_TOLERANCE:
                return DEFAULT_TOLERANCE
        return farthest / 4

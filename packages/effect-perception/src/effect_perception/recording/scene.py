"""Where the camera stands, and what each way of finding motion hands on."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from effect_spec import Entity

from effect_perception.camera import Intrinsics, transformed
from effect_perception.demonstration import Array
from effect_perception.poses import Poses
from effect_perception.recording.rests import Move

__all__ = ["Followed", "Viewpoint"]


@dataclass(frozen=True)
class Viewpoint:
    """`pose` takes the camera's points into the program's frame."""

    lens: Intrinsics
    pose: Array
    table_z: float
    frame: Literal["base", "table"]

    @property
    def eye(self) -> Array:
        return self.pose[:3, 3]

    @cached_property
    def _inverse(self) -> Array:
        return np.asarray(np.linalg.inv(self.pose))

    def project(self, points: Array) -> Array:
        return self.lens.project(transformed(self._inverse, points))

    def rays(self, pixels: Array) -> Array:
        return np.asarray(self.lens.deproject(pixels) @ self.pose[:3, :3].T)

    def at_height(self, pixels: Array, z: float) -> Array:
        rays = self.rays(pixels)
        return np.asarray(self.eye + rays * (z - self.eye[2]) / np.minimum(rays[..., 2:], -0.02))


@dataclass(frozen=True)
class Followed:
    """One entity, with its pose in every frame."""

    entity: Entity
    poses: Poses
    surface: Array
    """Points on it, in its own frame."""
    moves: list[Move] = field(default_factory=list)
    hands: dict[int, Array] = field(default_factory=dict)
    """For some key frames, points of whatever was on or beside it."""

"""The tracker's inputs and errors. Metres and seconds, in the robot's base frame."""

from dataclasses import dataclass
from typing import Literal

from effect_perception.camera import Frame
from effect_perception.demonstration import Array
from effect_perception.errors import InputError

__all__ = ["Click", "FindError", "Gripper", "Patience", "Trouble", "View"]


class FindError(InputError):
    """An entity is not in view, or more than one thing could be it. The message gives the fix."""


@dataclass(frozen=True)
class Gripper:
    """A parallel gripper: its origin is midway between the pads, its z points out of the palm and
    its y runs from finger to finger. `rotation` has those axes as its columns."""

    position: Array
    rotation: Array
    opening: float
    squeezing: bool = False
    """Whether it has been told to close."""


@dataclass(frozen=True)
class View:
    """One frame from a calibrated camera, which may move between frames."""

    frame: Frame
    base_from_camera: Array
    camera: str = "camera"
    gripper: Gripper | None = None
    """Where the hand was at `frame.time`. With none, it is taken to be where it is now."""

    @property
    def eye(self) -> Array:
        return self.base_from_camera[:3, 3]


@dataclass(frozen=True)
class Click:
    """A pixel on an entity, in the named camera or else the first."""

    x: float
    y: float
    camera: str | None = None


@dataclass(frozen=True)
class Patience:
    """How many seconds may pass before it counts as trouble."""

    no_frame_s: float = 0.5
    lost_s: float = 1.0
    hidden_s: float = 20.0


@dataclass(frozen=True)
class Trouble:
    kind: Literal["stale", "lost"]
    message: str

"""What a generated class is made of."""

from dataclasses import dataclass, field
from typing import Any

import mujoco
import numpy as np
from pewam_control.geometry import Array

__all__ = ["Design", "ball", "block", "rod"]

Geom = dict[str, Any]
"""The arguments of `MjsBody.add_geom`."""


def block(centre: Any, half: Any) -> Geom:
    return {"type": mujoco.mjtGeom.mjGEOM_BOX, "pos": centre, "size": half}


def rod(start: Any, end: Any, radius: float) -> Geom:
    ends = np.concatenate([start, end])
    return {"type": mujoco.mjtGeom.mjGEOM_CYLINDER, "fromto": ends, "size": [radius, 0, 0]}


def ball(centre: Any, radius: float) -> Geom:
    return {"type": mujoco.mjtGeom.mjGEOM_SPHERE, "pos": centre, "size": [radius, 0, 0]}


@dataclass(frozen=True)
class Design:
    """A part and a piece of furniture. The furniture stands on the table and faces its own -y."""

    furniture: list[Geom]
    part: list[Geom]
    """About the part's own origin."""
    handle: Array
    """Where on the part a demonstrator aims."""
    goal: Array
    """Where the handle must come to, in the furniture's frame."""
    tolerance: float
    start: Array
    """The part's origin: in the furniture's frame if it has a joint, else a height."""
    joint: dict[str, Any] = field(default_factory=dict)
    """The arguments of `MjsBody.add_joint`. With none the part is free."""
    sags: bool = False
    """Whether gravity acts on a part that has a joint."""
    heading: float = 0.0
    mass: float = 0.2
    friction: float = 1.0
    ceiling: float = 0.5
    """The top of the hand's workspace."""
    roofed: bool = False
    """Whether the goal can only be reached from the front."""

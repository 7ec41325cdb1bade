"""The short pick-and-place that the drills and the tests use."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from effect_spec import Entity, Program, templates

from pewam_control.franka.twin.rig import Rig, simulated_cell
from pewam_control.geometry import Box
from pewam_control.sim.depth_camera import Mount

__all__ = ["CUBE", "practice_cell", "practice_program"]

CUBE = 0.04
_ABOVE_THE_CUBE = (-0.0115, 0.1298, -0.1579, -2.5449, 0.0448, 2.6721, 0.5773)
_MOUNT = Mount(np.array([0.9, 0.02, 0.3]), np.array([0.45, -0.01, 0.02]))
_PLATE = 0.012


def practice_program() -> Program:
    """A red cube goes onto a green plate, 14 cm away."""
    ends = (0.45, -0.08, 0.0), (0.45, 0.06, _PLATE)
    program = templates.pick_and_place(*ends, size=[CUBE] * 3, entity="cube", lift=0.04)
    box = Box(np.array([0.45, 0.06, _PLATE / 2]), np.eye(3), np.array([0.05, 0.05, _PLATE / 2]))
    corners = tuple(map(tuple, box.keypoints().tolist()))
    entities = {
        "cube": replace(program.entities["cube"], appearance={"color": (0.85, 0.2, 0.2)}),
        "plate": Entity(keypoints=corners, shape="cylinder", appearance={"color": (0.2, 0.6, 0.3)}),
    }
    stage = replace(program.stages[0], relative_to="plate")
    return replace(program, entities=entities, stages=(stage,))


def practice_cell(*, camera: bool = True, **options: Any) -> AbstractContextManager[Rig]:
    """The hand starts 10 cm above the cube."""
    mounts = {"scene": _MOUNT} if camera else None
    return simulated_cell(
        practice_program(), mounts, size=(320, 240), joints=_ABOVE_THE_CUBE, **options
    )

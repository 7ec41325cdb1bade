"""LIBERO with one RGB-D camera in place of the simulator's state, for the program and the run."""

import functools

import numpy as np
from pewam_control.sim.depth_camera import DepthCameras, Mount

from pewam_bench.libero.world import World

__all__ = ["cameras_of"]

_MOUNT = Mount(eye=np.array([1.256, 0.0, 0.736]), target=np.array([0.55, 0.0, 0.1]))
"""Across the table from the arm, like LIBERO's own camera, but far enough to see all of it."""


@functools.lru_cache(maxsize=2)
def cameras_of(world: World) -> DepthCameras:
    cameras = DepthCameras(world.model, {"front": _MOUNT}, origin=world.scene.origin)
    cameras.screen.options.geomgroup[0] = 0  # The collision shapes.
    return cameras

"""The built-in simulator as two depth cameras see it."""

from collections.abc import Sequence

import numpy as np
from effect_perception.live import View
from effect_spec import Program

from pewam_control.camera_scene import CameraScene, clicks_of
from pewam_control.geometry import UP, about_z, norm
from pewam_control.protocols import STEP_S
from pewam_control.sim.depth_camera import DepthCameras, Mount
from pewam_control.sim.simulation import Simulation
from pewam_control.sim.world import build_world, light_up

__all__ = ["Watcher", "mounts_for"]

_EVERY = 3
"""Steps between frames."""
_BEARINGS = {"front": -25.0, "side": 115.0}
"""Degrees from the base's x axis. The side camera sees the faces that are turned to the arm."""
_ELEVATION = np.radians(38)


def mounts_for(program: Program) -> dict[str, Mount]:
    """Cameras that see everywhere that a `base` program takes its entities."""
    frames = [entity.keypoints for entity in program.entities.values()]
    frames += [frame for stage in program.stages for frame in (*stage.track, stage.terminal)]
    low, high = np.min(frames, axis=(0, 1)), np.max(frames, axis=(0, 1))
    target, distance = (low + high) / 2 - 0.03 * UP, 0.4 + 0.8 * norm(high - low)
    out = distance * np.array([np.cos(_ELEVATION), 0, np.sin(_ELEVATION)])
    return {
        name: Mount(target + about_z(np.radians(bearing)) @ out, target)
        for name, bearing in _BEARINGS.items()
    }


class Watcher:
    """Renders a simulation as it runs. Close it afterwards."""

    def __init__(self, simulation: Simulation, seed: int = 0, cameras: int = 2) -> None:
        self._simulation, self._rng, self._next = simulation, np.random.default_rng(seed), 0
        model = build_world(simulation.program, simulation.offsets, simulation.arm, visuals=True)
        light_up(model)
        mounts = dict(list(mounts_for(simulation.program).items())[:cameras])
        self._cameras = DepthCameras(model, mounts)

    def close(self) -> None:
        self._cameras.close()

    def clock(self) -> float:
        return STEP_S * len(self._simulation.history)

    def views(self) -> list[View]:
        """A frame from each camera, if they are due."""
        history = self._simulation.history
        if len(history) < self._next:
            return []
        self._next = len(history) + _EVERY
        return self._cameras.views(history[-1].qpos, self.clock(), self._rng)

    def scene(self, clicks: Sequence[Sequence[str]] = ()) -> CameraScene:
        """Find the entities. Each click is the three words of a `--click`."""
        program = self._simulation.program
        chosen = clicks_of(program, clicks)
        return CameraScene(program, self._simulation, self.views, self.clock, chosen)

"""RGB-D cameras in any MuJoCo scene. Their frames are all that a tracker learns of it."""

from collections.abc import Mapping
from typing import NamedTuple

import mujoco
import numpy as np
from effect_perception.camera import Frame, Intrinsics
from effect_perception.camera.noise import with_sensor_noise
from effect_perception.live import View

from pewam_control.geometry import UP, Array, cross, norm, unit
from pewam_control.sim.offscreen import Offscreen

__all__ = ["DepthCameras", "Mount"]

_FOV_DEGREES = 45.0
_NO_SHIFT = np.zeros(3)


class Mount(NamedTuple):
    """Where a camera stands and what it looks at, in the base frame. Its image is level."""

    eye: Array
    target: Array

    def base_from_camera(self) -> Array:
        forward = unit(self.target - self.eye)
        right = unit(cross(forward, UP))
        pose = np.eye(4)
        pose[:3] = np.column_stack([right, cross(forward, right), forward, self.eye])
        return pose


class DepthCameras:
    """Fixed cameras with a stereo sensor's noise, drawn with no shadows or reflections.

    Args:
        origin: the robot's base in the world.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        mounts: Mapping[str, Mount],
        size: tuple[int, int] = (640, 480),
        origin: Array = _NO_SHIFT,
    ) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        self._mounts, self._origin = mounts, origin
        self._intrinsics = Intrinsics.from_fov(*size, _FOV_DEGREES)
        model.vis.quality.offsamples = 0
        self.screen = Offscreen(model, *size)
        for effect in ("SHADOW", "REFLECTION", "SKYBOX"):
            self.screen.scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{effect}")] = 0

    def close(self) -> None:
        self.screen.close()

    def views(self, qpos: Array, time_s: float, rng: np.random.Generator) -> list[View]:
        """What each camera sees with the model's joints there."""
        self._model.vis.global_.fovy = _FOV_DEGREES
        views = []
        for name, mount in self._mounts.items():
            camera, (x, y, z) = mujoco.MjvCamera(), mount.target - mount.eye
            camera.lookat, camera.distance = mount.target + self._origin, norm(np.array([x, y, z]))
            camera.azimuth, camera.elevation = np.degrees(np.arctan2([y, z], [x, np.hypot(x, y)]))
            self.screen.update(self._data, qpos, camera)
            color, depth = self.screen.draw()
            frame = with_sensor_noise(Frame(color, time_s, depth, self._intrinsics), rng)
            views.append(View(frame, mount.base_from_camera(), name))
        return views

"""Draws a set: colour with shadows, depth, which body each pixel shows, and how it moves."""

import cv2
import mujoco
import numpy as np
from effect_perception.camera import Intrinsics
from pewam_control.geometry import Array, norm, rotate
from pewam_control.sim.offscreen import Offscreen

__all__ = ["Studio"]

_FLAG = mujoco.mjtRndFlag


class Studio:
    """Sees through the model's one camera. Bodies and flow are drawn `coarse` times smaller."""

    def __init__(self, model: mujoco.MjModel, pinhole: Intrinsics, coarse: int) -> None:
        self._model, self._data, self._pinhole = model, mujoco.MjData(model), pinhole
        self._small = pinhole.resized(pinhole.width // coarse, pinhole.height // coarse)
        model.cam_fovy[0] = 2 * np.degrees(np.arctan(pinhole.height / 2 / pinhole.fy))
        self._view = mujoco.MjvCamera()
        self._view.type, self._view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        self._labels = Offscreen(model, self._small.width, self._small.height)
        self._picture = Offscreen(model, pinhole.width, pinhole.height)
        for screen, effects in (
            (self._picture, [_FLAG.mjRND_SHADOW]),
            (self._labels, [_FLAG.mjRND_SEGMENT, _FLAG.mjRND_IDCOLOR]),
        ):
            screen.scene.flags[:] = 0
            for effect in _FLAG.mjRND_CULL_FACE, *effects:
                screen.scene.flags[effect] = 1

    def close(self) -> None:
        self._picture.close()
        self._labels.close()

    def picture(self, qpos: Array) -> tuple[Array, Array]:
        self._picture.update(self._data, qpos, self._view)
        return self._picture.draw()

    def bodies(self, qpos: Array) -> tuple[Array, Array]:
        """The body at each coarse pixel, and its depth."""
        self._labels.update(self._data, qpos, self._view)
        colours, depth = self._labels.draw()
        scene = self._labels.scene
        owners = self._model.geom_bodyid[[geom.objid for geom in scene.geoms[: scene.ngeom]]]
        return np.append(0, owners)[colours @ np.array([1, 1 << 8, 1 << 16])], depth

    def _camera_from_bodies(self, qpos: Array) -> tuple[Array, Array]:
        data, camera = self._data, self._model.cam_bodyid[0]
        data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, data)
        axes = data.xmat.reshape(-1, 3, 3)
        return axes[camera].T @ axes, (data.xpos - data.xpos[camera]) @ axes[camera]

    def flow(self, qpos: Array, later: Array) -> Array:
        """How far each coarse pixel moves between two poses, in the picture's pixels."""
        body, depth = self.bodies(qpos)
        (axes, origins), (later_axes, later_origins) = map(self._camera_from_bodies, (qpos, later))
        turns = later_axes @ axes.swapaxes(1, 2)
        points = self._small.rays * np.where(depth > 0, depth, 10)[..., None]
        moved = rotate(turns[body], points) + (later_origins - rotate(turns, origins))[body]
        flow = self._pinhole.project(moved) - self._pinhole.project(points)
        # What moves fast smears over what is beside it, so its flow spreads past its outline.
        weight = norm(flow)[..., None] ** 2 + 1e-6
        spread = cv2.blur(np.dstack([flow * weight, weight]), (3, 3))
        return np.asarray(spread[..., :2] / spread[..., 2:])

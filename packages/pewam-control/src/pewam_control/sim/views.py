"""The two views of the `paper` preset, drawn from any MuJoCo model's own cameras."""

from collections.abc import Sequence

import mujoco
import numpy as np

from pewam_control.geometry import Array
from pewam_control.sim.offscreen import Offscreen

__all__ = ["Views"]


class Views:
    """`Cameras` for a simulation whose state is in `data`. `hidden` are geom groups."""

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        names: Sequence[str],
        size: int,
        hidden: Sequence[int] = (),
    ) -> None:
        self._data, self._scratch = data, mujoco.MjData(model)
        self._ids = [model.camera(name).id for name in names]
        self._screen = Offscreen(model, size, size)
        self._screen.options.geomgroup[list(hidden)] = 0

    def __call__(self) -> Array:
        view, pictures = mujoco.MjvCamera(), []
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        for view.fixedcamid in self._ids:
            self._screen.update(self._scratch, self._data.qpos, view)
            pictures.append(self._screen.draw()[0])
        return np.array(pictures)

"""Drawing any MuJoCo model with no window."""

import ctypes.util
import importlib
import os
import sys
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import mujoco
import numpy as np

from pewam_control.geometry import Array
from pewam_control.protocols import SetupError

__all__ = ["Offscreen"]

_dropped: list[tuple[Any, mujoco.MjrContext]] = []
"""The contexts of screens that were collected unclosed, to be freed when the next is made.

MuJoCo's finaliser deletes its buffers from whichever OpenGL context is current, which blanks
another screen. A collection can come in the middle of a draw, so nothing is freed then.
"""


def _open_gl(width: int, height: int) -> Any:
    """MUJOCO_GL decides if it is set. Otherwise Linux with no display uses OSMesa or EGL."""
    if os.environ.get("MUJOCO_GL") or sys.platform != "linux" or os.environ.get("DISPLAY"):
        backend = "mujoco"
    else:
        backend = "mujoco.osmesa" if ctypes.util.find_library("OSMesa") else "mujoco.egl"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # PyOpenGL keeps a traceback from its import, and with it every caller's locals. A new
        # thread has no callers.
        with ThreadPoolExecutor(1) as pool:
            base = pool.submit(importlib.import_module, backend).result().GLContext
        # `Offscreen.close` frees it. Its own finaliser would do so again, noisily, as Python exits.
        context = type("GLContext", (base,), {"__del__": lambda _: None})(width, height)
        context.make_current()
    return context


def _free(gl: Any, context: mujoco.MjrContext) -> None:
    gl.make_current()
    context.free()
    gl.free()


class Offscreen:
    """`update` fills `scene`, which has room for `spare` more geoms; `draw` draws it."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int, spare: int = 0) -> None:
        while _dropped:
            _free(*_dropped.pop())
        self._model = model
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        try:
            self._gl = _open_gl(width, height)
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        except Exception as error:  # Each OpenGL loader fails with errors of its own.
            raise SetupError(
                "drawing needs OpenGL, which did not start. With no display, install the OSMesa "
                "system library (`sudo apt-get install libosmesa6`) and leave MUJOCO_GL unset or "
                f"set it to osmesa. The cause: {error}"
            ) from error
        self._unclosed = weakref.finalize(self, _dropped.append, (self._gl, self._context))
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self.scene = mujoco.MjvScene(model, model.ngeom + model.nsite + spare)
        self.options = mujoco.MjvOption()
        self.options.sitegroup[:] = 0

    def close(self) -> None:
        if self._unclosed.detach():
            _free(self._gl, self._context)
            self._gl = None

    def update(self, data: mujoco.MjData, qpos: Array, view: mujoco.MjvCamera) -> None:
        """Pose the scene. `data` is overwritten, so it must not be a running simulation's."""
        model = self._model
        data.qpos[:] = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, self.options, None, view, everything, self.scene)

    def draw(self) -> tuple[Array, Array]:
        """(height, width, 3) bytes of RGB, and metres along the view; 0 where there is nothing."""
        self._gl.make_current()
        mujoco.mjr_render(self._viewport, self.scene, self._context)
        size = (self._viewport.height, self._viewport.width)
        pixels, buffer = np.empty((*size, 3), dtype=np.uint8), np.empty(size, dtype=np.float32)
        mujoco.mjr_readPixels(pixels, buffer, self._viewport, self._context)
        near, far = self.scene.camera[0].frustum_near, self.scene.camera[0].frustum_far
        depth = np.where(buffer < 1, near / (1 - buffer * (1 - near / far)), 0)
        return np.ascontiguousarray(pixels[::-1]), np.ascontiguousarray(depth[::-1])

"""Rendered RGB-D cameras on the protocol simulator, in place of a cell's RealSenses."""

import json
import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from effect_perception.camera import Frame, Intrinsics
from effect_perception.errors import InputError

from pewam_control.franka.cell import CameraEntry
from pewam_control.franka.child import Child
from pewam_control.franka.twin.client import Twin
from pewam_control.sim.depth_camera import Mount

__all__ = ["TwinCameras"]


class TwinCameras:
    """By the simulator's clock, frames come every `period` seconds and `CameraEntry.latency` late.

    The simulator crawls while a frame is overdue. `open` is the session's opener.
    """

    def __init__(
        self,
        twin: Twin,
        mounts: Mapping[str, Mount],
        *,
        size: tuple[int, int] = (640, 480),
        period: float = 0.15,
        seed: int = 0,
    ) -> None:
        self._twin, self._mounts, self._period = twin, mounts, period
        self._frames: dict[str, Frame] = {}
        self._arrived, self._closing = threading.Condition(), threading.Event()
        self.unplugged = False
        """While it is set, no frame is delivered."""
        self.depth_frozen = False
        """While it is set, new colour comes with the last depth, as from librealsense."""
        self._renderer = Child("pewam_control.franka.twin.drawing")
        try:
            self._renderer.call("start", **twin.scene, mounts=dict(mounts), size=size, seed=seed)
            qpos = twin.call("snapshot", hold_after=0.0)["qpos"]
            self._lens = Intrinsics(**self._renderer.call("lens", qpos=qpos))
        except BaseException:
            self._renderer.close()
            raise
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def entries(self, folder: Path) -> dict[str, CameraEntry]:
        """For a `Cell`. The true calibrations are written into the folder."""
        files = {name: folder / f"{name}.json" for name in self._mounts}
        for name, mount in self._mounts.items():
            files[name].write_text(json.dumps(mount.base_from_camera().tolist()))
        return {name: CameraEntry(file, serial=name) for name, file in files.items()}

    def open(self, entry: CameraEntry) -> "_Source":
        return _Source(self, str(entry.serial))

    def next_frame(self, name: str) -> Frame:
        with self._arrived:
            if not self._arrived.wait(30) or self._closing.is_set():
                raise InputError("The rendered camera sends no frames.")
            return self._frames[name]

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._renderer.close()

    def _work(self) -> None:
        twin, shape = self._twin, (self._lens.height, self._lens.width)
        layout = np.dtype([("color", np.uint8, (*shape, 3)), ("depth", np.float32, shape)])
        while not self._closing.is_set():
            taken = twin.call("snapshot", hold_after=CameraEntry.latency)
            images = np.frombuffer(self._renderer.call("draw", qpos=taken["qpos"]), layout)
            twin.call("hold", moment=taken["time"] + self._period)
            twin.wait_until(taken["time"] + CameraEntry.latency)
            if not self.unplugged:
                with self._arrived:
                    for name, (color, depth) in zip(self._mounts, images, strict=True):
                        sent = self._frames[name].depth if self.depth_frozen else depth
                        self._frames[name] = Frame(color, 0.0, sent, self._lens)
                    self._arrived.notify_all()
            twin.wait_until(taken["time"] + self._period)


class _Source:
    def __init__(self, cameras: TwinCameras, name: str) -> None:
        self._cameras, self._name = cameras, name

    def read(self) -> Frame:
        return self._cameras.next_frame(self._name)

    def close(self) -> None:
        pass

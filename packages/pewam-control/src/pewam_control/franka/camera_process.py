"""A RealSense, read in a process of its own.

pyrealsense2 holds Python's lock for the 2 ms in which it aligns a frame, and the arm's thread
needs that lock every 5 ms.
"""

import json
from dataclasses import asdict
from functools import lru_cache

import numpy as np
from effect_perception.camera import Frame, Intrinsics, RealSense
from effect_perception.errors import InputError

from pewam_control.franka.child import Child, serve
from pewam_control.protocols import SetupError

__all__ = ["CameraProcess", "Reader"]

_SETTLING = 30
"""The first second's frames are dropped, while exposure and white balance settle."""


class Reader:
    """The child's side."""

    def start(self, serial: str | None) -> None:
        self._camera = RealSense(serial)
        for _ in range(_SETTLING):
            self._camera.read()

    def read(self) -> bytes:
        """A line with the lens, then RGB bytes and single-precision depth."""
        frame = self._camera.read()
        lens = json.dumps(asdict(frame.intrinsics)).encode()
        return b"".join([lens, b"\n", frame.color.tobytes(), frame.depth.tobytes()])

    def serve(self) -> None:
        try:
            serve(self, InputError)
        finally:
            if hasattr(self, "_camera"):
                self._camera.close()


@lru_cache
def _lens(line: bytes) -> Intrinsics:
    fields = json.loads(line)
    return Intrinsics(**fields | {"distortion": tuple(fields["distortion"])})


class CameraProcess:
    """A `feed.Source`. `module` is the child's main module."""

    def __init__(self, serial: str | None, module: str = __name__) -> None:
        self._child = Child(module)
        try:
            self._child.call("start", serial=serial)
        except BaseException:
            self._child.close()
            raise

    def read(self) -> Frame:
        try:
            reply = self._child.call("read")
        except SetupError as error:
            raise InputError(str(error)) from error
        start = reply.index(b"\n") + 1
        lens = _lens(reply[:start])
        shape = lens.height, lens.width
        layout = np.dtype([("color", np.uint8, (*shape, 3)), ("depth", np.float32, shape)])
        color, depth = np.frombuffer(reply, layout, offset=start)[0]
        return Frame(color.copy(), 0.0, depth.copy(), lens)

    def close(self) -> None:
        self._child.close()


if __name__ == "__main__":
    Reader().serve()

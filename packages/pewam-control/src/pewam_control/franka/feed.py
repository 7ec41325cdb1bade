"""A camera, read on a thread of its own, with its frames dated by the robot's clock."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
from effect_perception.camera import Frame
from effect_perception.errors import InputError

from pewam_control.franka.camera_process import CameraProcess
from pewam_control.franka.cell import CameraEntry
from pewam_control.protocols import SetupError

__all__ = ["Feed", "Opener", "Source", "open_realsense"]

_MOST_REPEATS = 15
_WARM_UP = 3
"""Frames before the first that is used: it takes several to show that they keep arriving."""


class Source(Protocol):
    def read(self) -> Frame:
        """Waits for the next frame. Raises `InputError` if none comes."""

    def close(self) -> None: ...


Opener = Callable[[CameraEntry], Source]
"""For a camera that is not a RealSense."""


def open_realsense(entry: CameraEntry) -> Source:
    return CameraProcess(entry.serial)


class Feed:
    """`frame` is always the newest one, so a slow reader skips frames and never falls behind."""

    frame: Frame

    def __init__(
        self, entry: CameraEntry, clock: Callable[[], float], opener: Opener | None = None
    ) -> None:
        self._latency, self._clock = entry.latency, clock
        self._tracks = entry.calibration is not None
        self.error: Exception | None = None
        """What ended the feed."""
        self._closing = threading.Event()
        try:
            self._source = (opener or open_realsense)(entry)
        except InputError as error:
            raise SetupError(str(error)) from error
        self._warm = threading.Event()
        self._thread = threading.Thread(target=self._work, name="franka-camera", daemon=True)
        self._thread.start()
        self._warm.wait()
        if self.error:
            self.close()
            raise SetupError(str(self.error)) from self.error

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._source.close()

    def _read(self, last: Frame | None) -> Frame:
        """The next frame with new depth. A sensor's noise never repeats, however still the view."""
        for _ in range(_MOST_REPEATS):
            frame = self._source.read()
            if not (last and self._tracks and np.array_equal(frame.depth, last.depth)):
                return frame
        raise InputError("The depth is frozen: every frame repeats it. Plug the camera in again.")

    def _work(self) -> None:
        count = 0
        try:
            while not self._closing.is_set():
                frame, count = self._read(self.frame if count else None), count + 1
                self.frame = replace(frame, time=self._clock() - self._latency)
                if count >= _WARM_UP:
                    self._warm.set()
        except Exception as error:  # Whoever watches the feed stops the arm and reports it.
            self.error = error
        finally:
            self._warm.set()

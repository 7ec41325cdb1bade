"""A live RealSense camera."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from effect_perception.camera.frame import Frame, Intrinsics
from effect_perception.errors import InputError, require

__all__ = ["LOCAL_ONLY", "RealSense", "frame_of"]

LOCAL_ONLY = '{"dds": false}'
"""A context's settings. DDS would look for cameras on the network."""

_CHANNELS = {"rgb8": [0, 1, 2], "rgba8": [0, 1, 2], "bgr8": [2, 1, 0], "bgra8": [2, 1, 0]}
_intrinsics = lru_cache(Intrinsics)
"""Frames of one stream share one lens, and so its table of rays."""


def frame_of(aligned: Any, seconds: float) -> Frame:
    """A copy of a frameset that is aligned to colour. A view would starve the driver's pool."""
    color, depth = aligned.get_color_frame(), aligned.get_depth_frame()
    profile = color.profile.as_video_stream_profile()
    if (encoding := profile.format().name) not in _CHANNELS:
        raise InputError(f"The colour stream is {encoding}. Record it as rgb8 or bgr8.")
    lens = profile.get_intrinsics()
    if any(lens.coeffs) and not lens.model.name.endswith("brown_conrady"):
        raise InputError(f"The colour lens is {lens.model.name}. Use a D400-series camera.")
    return Frame(
        np.take(np.asarray(color.get_data()), _CHANNELS[encoding], axis=2),
        seconds,
        np.asarray(depth.get_data()) * np.float32(depth.get_units()),
        _intrinsics(
            lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy, tuple(lens.coeffs)
        ),
    )


class RealSense:
    """Streams colour with depth aligned to it. A frame's time is `time.monotonic()` on arrival."""

    def __init__(
        self,
        serial: str | None = None,
        *,
        size: tuple[int, int] = (640, 480),
        rate_hz: int = 30,
        record_to: Path | None = None,
    ) -> None:
        rs = require("pyrealsense2", "realsense")
        self._numbers: dict[str, int] = {}
        try:
            context = rs.context(LOCAL_ONLY)
            # With no device, starting a pipeline would block for 15 s.
            serials = [device.get_info(rs.camera_info.serial_number) for device in context.devices]
            if not serials or serial not in (None, *serials):
                raise InputError(
                    f"No RealSense camera {f'{serial} ' if serial else ''}is connected (found: "
                    f"{', '.join(serials) or 'none'}). Plug it into a USB 3 port and install "
                    "librealsense's udev rules."
                )
            config = rs.config()
            config.enable_device(serial or serials[0])
            config.enable_stream(rs.stream.color, *size, rs.format.rgb8, rate_hz)
            config.enable_stream(rs.stream.depth, *size, rs.format.z16, rate_hz)
            if record_to is not None:
                config.enable_record_to_file(str(record_to))
            self._pipeline, self._align = rs.pipeline(context), rs.align(rs.stream.color)
            self._pipeline.start(config)
        except RuntimeError as error:
            raise InputError(
                f"The RealSense camera does not start at {size[0]}x{size[1]}, {rate_hz} Hz "
                f"({error}). Close other programs that use it, and use a USB 3 port."
            ) from error

    def read(self, timeout_s: float = 5.0) -> Frame:
        """Waits for new colour and new depth. Raises `InputError` if either has stopped.

        librealsense pairs each frame of a live stream with a stalled one's last frame.
        """
        deadline, stalled = time.monotonic() + timeout_s, list[str]()
        while (left := deadline - time.monotonic()) > 0:
            try:
                frames = self._pipeline.wait_for_frames(max(round(left * 1000), 1))
            except RuntimeError as error:
                if stalled:
                    break
                message = f"The camera sends no frames ({error}). Check its cable."
                raise InputError(message) from error
            arrived = time.monotonic()
            streams = {"colour": frames.get_color_frame(), "depth": frames.get_depth_frame()}
            numbers = {name: frame.get_frame_number() for name, frame in streams.items()}
            stalled = [name for name in numbers if numbers[name] == self._numbers.get(name)]
            if not stalled:
                self._numbers = numbers
                return frame_of(self._align.process(frames), arrived)
        what = " and ".join(stalled) or "picture"
        raise InputError(f"The camera's {what} is frozen. Plug it in again, into a USB 3 port.")

    def set_recording(self, on: bool) -> None:
        """Pauses or resumes writing to `record_to`."""
        recorder = self._pipeline.get_active_profile().get_device().as_recorder()
        (recorder.resume if on else recorder.pause)()

    def __iter__(self) -> Iterator[Frame]:
        while True:
            yield self.read()

    def close(self) -> None:
        """Stops the camera, and finishes the file if it was recording."""
        pipeline, self._pipeline = self._pipeline, None
        if pipeline is not None:
            # One that was unplugged may refuse to stop, and what it recorded is still good.
            with suppress(RuntimeError):
                pipeline.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

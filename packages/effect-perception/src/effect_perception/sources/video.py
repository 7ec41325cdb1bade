"""Ordinary and phone video, upright and with each frame's own time."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from effect_perception.camera import Image
from effect_perception.errors import InputError, require
from effect_perception.sources.recording import Recording

__all__ = ["open_video"]


@contextmanager
def _stream(path: Path) -> Iterator[Any]:
    av = require("av", "video")
    try:
        # A playlist could otherwise make FFmpeg open an address.
        options = {"protocol_whitelist": "file"}
        with av.open(str(path.resolve()), container_options=options) as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream. Give a video, not a sound file.")
            yield container.streams.video[0]
    except av.FFmpegError as error:
        raise InputError(
            f"Cannot read {path} as a video ({error.strerror}). If it was cut short, copy it "
            "again. Other inputs are a RealSense .db3 or .bag, and a folder of images."
        ) from error


def open_video(path: Path) -> Recording:
    def read() -> Generator[Image]:
        with _stream(path) as stream:
            for index, frame in enumerate(stream.container.decode(stream)):
                color = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                seconds = index / (stream.guessed_rate or 30) if frame.time is None else frame.time
                yield Image(np.ascontiguousarray(color), float(seconds))

    with _stream(path) as stream:
        return Recording(read, stream.frames or None)

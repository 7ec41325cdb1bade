"""Ordinary and phone video, as a player shows it and with each frame's own time."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from effect_perception.camera import Image
from effect_perception.demonstration import Array
from effect_perception.errors import InputError, require
from effect_perception.sources.hdr import HDR_TRANSFERS, to_srgb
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
            "again. Other inputs are a RealSense or ROS bag, and a folder of images."
        ) from error


def _decoded(path: Path, stream: Any) -> Iterator[Any]:
    stream.thread_type, cut = "AUTO", False
    for packet in stream.container.demux(stream):
        cut = packet.is_corrupt if packet.size else cut
        yield from packet.decode()
    # A threaded decoder does not report a fault in the last packet.
    if cut:
        raise InputError(
            f"{path} ends in the middle of a frame, so it was cut short. Copy it again."
        )


def _display_matrix(frame: Any) -> Array:
    """The 2x2 that takes a stored pixel's (x, y), as a row, to where it is shown."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return np.eye(2)
    return np.frombuffer(bytes(stated), np.int32).reshape(3, 3)[:2, :2].astype(float)


def _as_shown(color: Array, matrix: Array) -> Array:
    """Turned by quarters and mirrored, as a player does."""
    cv2 = require("cv2", "video")
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        color, matrix = cv2.transpose(color), matrix[::-1]
    across, down = np.diag(matrix) < 0
    if across or down:
        color = cv2.flip(color, -1 if across and down else int(across))
    return np.ascontiguousarray(color)


def open_video(path: Path) -> Recording:
    def read() -> Generator[Image]:
        with _stream(path) as stream:
            matrix = None
            # One converter for all frames: each would otherwise set up its own.
            converter = require("av.video.reformatter", "video").VideoReformatter()
            for index, frame in enumerate(_decoded(path, stream)):
                matrix = _display_matrix(frame) if matrix is None else matrix
                color = converter.reformat(frame, format="rgb24").to_ndarray()
                if (transfer := stream.codec_context.color_trc) in HDR_TRANSFERS:
                    color = to_srgb(color, transfer)
                seconds = index / (stream.guessed_rate or 30) if frame.time is None else frame.time
                yield Image(_as_shown(color, matrix), float(seconds))

    with _stream(path) as stream:
        return Recording(read, stream.frames or None)

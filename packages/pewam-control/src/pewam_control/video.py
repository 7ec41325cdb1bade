"""Frames to an MP4 or a GIF."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from pewam_control.geometry import Array
from pewam_control.outputs import check_output, replacing
from pewam_control.protocols import STEP_S

__all__ = ["SUFFIXES", "write_video"]

SUFFIXES = (".mp4", ".gif")


def write_video(
    path: str | PathLike[str], frames: Iterable[Array], fps: int = round(1 / STEP_S)
) -> None:
    """Write (height, width, 3) frames of RGB bytes atomically. An MP4 is cut to even sizes."""
    check_output(path, *SUFFIXES)
    with replacing(path) as partial:
        (_write_gif if partial.suffix.lower() == ".gif" else _write_mp4)(partial, frames, fps)


def _write_mp4(path: Path, frames: Iterable[Array], fps: int) -> None:
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", rate=fps)
        stream.pix_fmt = "yuv420p"
        for index, frame in enumerate(frames):
            if index == 0:
                stream.height, stream.width = (side - side % 2 for side in frame.shape[:2])
            even = frame[: stream.height, : stream.width]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())


def _write_gif(path: Path, frames: Iterable[Array], fps: int) -> None:
    from PIL import Image

    # One palette with no dither keeps a still background still, which is what makes it small.
    images = map(Image.fromarray, frames)
    first = next(images).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    rest = (image.quantize(palette=first, dither=Image.Dither.NONE) for image in images)
    first.save(path, save_all=True, append_images=rest, duration=1000 / fps, loop=0)

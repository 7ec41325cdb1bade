"""Chooses the reader for a path."""

from os import PathLike
from pathlib import Path

from effect_perception.errors import InputError
from effect_perception.sources.bag import open_bag
from effect_perception.sources.folder import open_folder
from effect_perception.sources.recording import Recording
from effect_perception.sources.video import open_video

__all__ = ["open_recording"]


def open_recording(
    path: str | PathLike[str],
    *,
    intrinsics: Path | None = None,
    depth_unit: float | None = None,
    rate_hz: float | None = None,
    depth: bool = True,
) -> Recording:
    """A RealSense `.db3` or `.bag`, a folder of images, or a video. The options are a folder's."""
    source = Path(path)
    if source.is_dir():
        return open_folder(source, intrinsics, depth_unit, rate_hz, depth)
    if not source.is_file():
        raise InputError(f"There is no recording {source}. Check the path.")
    if depth_unit is not None or rate_hz is not None:
        raise InputError(
            f"--depth-unit and --rate are for a folder of images, and {source} states its own. "
            "Leave them out."
        )
    return open_bag(source) if source.suffix.lower() in (".db3", ".bag") else open_video(source)

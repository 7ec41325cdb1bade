"""Chooses the reader for a path."""

from os import PathLike
from pathlib import Path

from effect_perception.errors import InputError
from effect_perception.sources.bag import open_bag
from effect_perception.sources.folder import open_folder
from effect_perception.sources.recording import Recording
from effect_perception.sources.ros import open_ros_bag
from effect_perception.sources.ros_reader import Bag
from effect_perception.sources.video import open_video

__all__ = ["open_recording"]

_BAGS = (".bag", ".db3", ".mcap")


def _is_bag(source: Path) -> bool:
    """ROS 2 records a folder, with the files of one bag in it."""
    if not source.is_dir():
        return source.suffix.lower() in _BAGS
    return (source / "metadata.yaml").is_file() and any(
        file for suffix in _BAGS for file in source.glob(f"*{suffix}*")
    )


def _refuse(source: Path, kind: str, options: dict[str, object]) -> None:
    if given := [option for option, value in options.items() if value is not None]:
        raise InputError(f"{given[0]} does not apply to {source}, which is {kind}. Leave it out.")


def open_recording(
    path: str | PathLike[str],
    *,
    intrinsics: Path | None = None,
    depth_unit: float | None = None,
    rate_hz: float | None = None,
    depth: bool = True,
    topic: str | None = None,
) -> Recording:
    """A folder of images, a RealSense or ROS bag, or a video. Raises `InputError` if it is unfit.

    Args:
        intrinsics: the lens file of a folder or a ROS bag, in place of its own.
        depth_unit: metres for each count of depth, in a folder or a ROS bag.
        rate_hz: a folder's frame rate.
        depth: false to leave a folder's or a ROS bag's depth unread.
        topic: a ROS bag's colour topic, if it has several.
    """
    source = Path(path)
    if not source.exists():
        raise InputError(f"There is no recording {source}. Check the path.")
    is_bag = _is_bag(source)
    if source.is_dir() and not is_bag:
        _refuse(source, "a folder of images", {"--topic": topic})
        return open_folder(source, intrinsics, depth_unit, rate_hz, depth)
    # librealsense writes ROS's containers too, with a topic of its own.
    if is_bag and "/file_version" not in (bag := Bag(source)).topics():
        _refuse(source, "a ROS bag and has its own times", {"--rate": rate_hz})
        return open_ros_bag(bag, intrinsics, depth_unit, topic, depth)
    options: dict[str, object] = {"--depth-unit": depth_unit, "--rate": rate_hz, "--topic": topic}
    _refuse(source, "a RealSense recording" if is_bag else "a video", options)
    return open_bag(source) if is_bag else open_video(source)

"""A camera's colour and depth from a ROS bag."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from effect_perception.camera import Frame, Image, Intrinsics
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.sources.depth import check_depth, in_metres, registered
from effect_perception.sources.lens import load_intrinsics
from effect_perception.sources.recording import Recording
from effect_perception.sources.ros_messages import (
    color_of,
    depth_of,
    frame_name,
    is_depth,
    is_mono,
    lens_of,
    transform,
)
from effect_perception.sources.ros_reader import Bag
from effect_perception.sources.timing import paired, period

__all__ = ["open_ros_bag"]

_ALIGNED = re.compile(r"aligned|registered|depth_to_(rgb|color)")
_TRANSPORT = re.compile(r"/compressed(Depth)?$")
_SAMPLED = 10
"""Messages at a topic's start that give its rate, and whose depth is checked."""


@contextmanager
def _using(path: Path, topic: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"Cannot use {topic} in {path}: {error}.") from error


def _color_topic(path: Path, images: dict[str, Any], wanted: str | None) -> str:
    pictures = [topic for topic, message in images.items() if not is_depth(message, topic)]
    if wanted is not None:
        chosen = [topic for topic in pictures if topic.lstrip("/") == wanted.lstrip("/")]
    else:
        chosen = [topic for topic in pictures if not is_mono(images[topic])] or pictures
        chosen = [
            t for t in chosen if not _TRANSPORT.search(t) or _TRANSPORT.sub("", t) not in chosen
        ]
    if len(chosen) == 1:
        return chosen[0]
    if not pictures:
        raise InputError(f"{path} has no colour images. Record the camera's colour topic.")
    problem = "several colour topics" if chosen else f"no colour topic {wanted}"
    raise InputError(f"{path} has {problem}. Give --topic, with one of {', '.join(pictures)}.")


def _is_aligned(images: dict[str, Any], color: str, depth: str) -> bool:
    same_frame = frame_name(images[depth]) == frame_name(images[color])
    return same_frame or bool(_ALIGNED.search(depth) and "infra" not in depth)


def _depth_topic(images: dict[str, Any], color: str) -> str | None:
    """The depth whose name is nearest to the colour's, unless it is nearer to another camera's."""

    def shared(one: str, other: str) -> int:
        parts = zip(one.split("/")[:-1], other.split("/")[:-1], strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))

    depths = sorted(topic for topic, message in images.items() if is_depth(message, topic))
    colors = [topic for topic, message in images.items() if not is_mono(message)]
    ours = [d for d in depths if all(shared(d, color) >= shared(d, other) for other in colors)]
    return max(ours, key=lambda d: (shared(d, color), _is_aligned(images, color, d)), default=None)


def _stated_lens(bag: Bag, topic: str, picture: Array) -> Intrinsics | None:
    beside = _TRANSPORT.sub("", topic).rpartition("/")[0] + "/camera_info"
    with _using(bag.path, beside):
        infos = bag.first(beside)
        return lens_of(infos[0][1], topic, picture.shape[1::-1]) if infos else None


def _registration(
    bag: Bag, images: dict[str, Any], color: str, depth: str, lens: Intrinsics
) -> Callable[[Array], Array]:
    """What takes the depth topic's images into the colour camera."""
    stored = depth_of(images[depth])
    aligned, size = _is_aligned(images, color, depth), (lens.height, lens.width)
    if aligned and stored.shape == size:
        return lambda metres: metres
    own, target = _stated_lens(bag, depth, stored), frame_name(images[color])
    links = [link for _, message in bag.messages("/tf_static") for link in message.transforms]
    pose = transform(links, target, target if aligned else frame_name(images[depth]))
    if own is None or pose is None:
        lacking = "its camera_info" if own is None else f"a /tf_static that leads to {target}"
        raise InputError(
            f"{depth} in {bag.path} is not aligned to colour, and the bag lacks {lacking}. Record "
            "that too, or aligned_depth_to_color, or add --no-depth."
        )
    return lambda metres: registered(metres, own, pose, lens)


def open_ros_bag(
    bag: Bag, lens_file: Path | None, unit: float | None, topic: str | None, with_depth: bool
) -> Recording:
    path, topics = bag.path, bag.topics()
    names = [name for name, (kind, _) in topics.items() if kind in ("Image", "CompressedImage")]
    images = {name: message for name in names for _, message in bag.first(name)}
    color = _color_topic(path, images, topic)
    depth = _depth_topic(images, color) if with_depth else None
    with _using(path, color):
        first = color_of(images[color])
    height, width = first.shape[:2]

    def pictures() -> Generator[Image]:
        with _using(path, color), closing(bag.messages(color)) as messages:
            yield from (Image(color_of(message), time) for time, message in messages)

    lens = (
        load_intrinsics(lens_file, width, height) if lens_file else _stated_lens(bag, color, first)
    )
    if depth is None:
        if with_depth and unit is not None:
            raise InputError(f"--depth-unit is given, and {path} has no depth for {color}.")
        return Recording(pictures, topics[color][1], lens_file, intrinsics=lens)
    if lens is None:
        raise InputError(
            f"{path} is a ROS bag with no calibrated camera_info beside {color}, so its lens is "
            "unknown. Give --intrinsics, or record that topic too."
        )
    with _using(path, depth):
        to_color = _registration(bag, images, color, depth, lens)
        metres = unit or (1.0 if depth_of(images[depth]).dtype.kind == "f" else 0.001)
    period_s = min(period([time for time, _ in bag.first(t, _SAMPLED)]) for t in (color, depth))

    def read() -> Generator[Frame]:
        with closing(bag.messages(color)) as colors, closing(bag.messages(depth)) as depths:
            for time, picture, measured in paired(colors, depths, period_s):
                with _using(path, f"{color} and {depth}"):
                    stored = in_metres(depth_of(measured), metres)
                    yield Frame(color_of(picture), time, to_color(stored), lens)

    with closing(read()) as frames:
        if not (sample := list(islice(frames, 0, _SAMPLED, 3))):
            raise InputError(
                f"No image on {color} in {path} has one on {depth} from the same moment. Stamp "
                "both on one clock, or add --no-depth."
            )
    check_depth(path, sample, metres)
    return Recording(read, min(topics[color][1], topics[depth][1]), lens_file, intrinsics=lens)

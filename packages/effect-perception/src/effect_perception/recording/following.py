"""The one pass over a recording, which leaves sightings and, with depth, poses."""

from collections.abc import Callable, Iterable, Mapping
from itertools import combinations

import numpy as np

from effect_perception.camera import Frame, Image
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.recording.masks import Prompt, Segmenter
from effect_perception.recording.reading import chunks
from effect_perception.recording.rigid import RigidTrack
from effect_perception.recording.sightings import TrackError
from effect_perception.recording.watcher import Watcher

__all__ = ["check_prompts", "first_masks", "follow", "union"]

_MOST_ENTITIES = 16
_MOST_OF_THE_IMAGE = 0.3


def union(masks: Iterable[Array], like: Array) -> Array:
    return np.asarray(np.logical_or.reduce([np.zeros_like(like), *masks]))


def check_prompts(prompts: Mapping[str, Prompt], first: Image) -> None:
    height, width = first.color.shape[:2]
    if not 0 < len(prompts) <= _MOST_ENTITIES:
        raise InputError(
            f"{len(prompts)} objects are prompted. Name 1 to {_MOST_ENTITIES} with "
            "--click NAME X Y or --box NAME X0 Y0 X1 Y1."
        )
    for name, prompt in prompts.items():
        pixels = prompt.pixels()
        if not name.strip() or not len(pixels):
            raise InputError(f"The object {name!r} needs a name, and a --click or a --box.")
        if not ((pixels >= 0) & (pixels <= (width, height))).all():
            raise InputError(
                f"The prompt of {name!r}, {pixels.tolist()}, is outside the {width}x{height} "
                "image. Give x from the left and then y from the top, in pixels."
            )
        if prompt.box and (pixels[-1] - pixels[-2]).min() < 4:
            raise InputError(
                f"The box of {name!r}, {prompt.box}, is empty. Give left, top, right, bottom."
            )


def first_masks(
    first: Image, prompts: Mapping[str, Prompt], segmenter: Segmenter
) -> dict[str, Array]:
    masks = {}
    for name, prompt in prompts.items():
        others = [other.pixels().mean(0) for key, other in prompts.items() if key != name]
        masks[name] = segmenter.find(first.color, prompt, np.reshape(others, (-1, 2)))
    for name, mask in masks.items():
        if mask.sum() < 40 or mask.mean() > _MOST_OF_THE_IMAGE:
            text = (
                f"the prompt of {name!r} picks {mask.mean():.1%} of the image, which is no object. "
                "Click on the middle of it, or give a --box."
            )
            raise TrackError("no object", 0, name, text)
    for small, large in combinations(sorted(masks, key=lambda name: masks[name].sum()), 2):
        if (masks[small] & masks[large]).sum() > 0.7 * masks[large].sum():
            text = (
                f"{small!r} and {large!r} pick the same object. Use one name for all clicks on "
                "one object, or give each a --box."
            )
            raise TrackError("no object", 0, small, text)
        masks[large] &= ~masks[small]
    return masks


def follow(
    first: Image,
    rest: Iterable[Image],
    watchers: Mapping[str, Watcher],
    rigid: Mapping[str, RigidTrack],
    progress: Callable[[int], object] | None,
) -> tuple[Array, Image]:
    """Feeds every frame to the watchers and the rigid tracks. Gives their times, and the last."""
    blank = np.zeros(first.color.shape[:2], bool)

    def masks(without: str) -> Array:
        return union((w.mask for name, w in watchers.items() if name != without), blank)

    times = [first.time]
    for chunk in chunks(first, rest):
        times += [image.time for image in chunk[1:]]
        steps = {}
        # What is on the move has first claim, or it would carry off the masks that it passes.
        for watcher in sorted(watchers.values(), key=lambda watcher: not watcher.moving):
            others = union(
                (w.claim(chunk[-1]) for w in watchers.values() if w is not watcher), blank
            )
            steps[watcher.name] = watcher.advance(chunk, len(times) - 1, others)
        frames = [image for image in chunk if isinstance(image, Frame)]
        for name, track in rigid.items():
            hidden = watchers[name].sightings[-1].patch is None
            track.advance(frames, steps[name], masks(name), hidden)
        if progress:
            progress(len(chunk) - 1)
    if len(times) < 3:
        raise InputError(f"The recording has {len(times)} frames. Give a video of the whole task.")
    for name, watcher in watchers.items():
        watcher.finish(masks(name))
    return np.array(times) - times[0], chunk[-1]

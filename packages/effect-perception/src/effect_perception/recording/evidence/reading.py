"""Hands out a recording a few frames at a time, at the size that it is worked on."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from math import ceil

import cv2

from effect_perception.camera import Frame, Image, Intrinsics
from effect_perception.errors import InputError

__all__ = ["chunks", "reduced"]

_LONGEST_SIDE = 960
_KEY_S = 0.13
_MOST_IN_A_CHUNK = 25
_resized = lru_cache(Intrinsics.resized)


def reduced(image: Image) -> Image:
    height, width = image.color.shape[:2]
    if (factor := ceil(max(height, width) / _LONGEST_SIDE)) == 1:
        return image
    size = width // factor, height // factor
    color = cv2.resize(image.color, size, interpolation=cv2.INTER_AREA)
    if not isinstance(image, Frame):
        return Image(color, image.time)
    depth = cv2.resize(image.depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return Frame(color, image.time, depth, _resized(image.intrinsics, *size))


def chunks(first: Image, rest: Iterable[Image]) -> Iterator[list[Image]]:
    """Runs from one key frame to the next. Time always advances in them."""
    chunk = [first]
    for frame, image in enumerate(rest, 1):
        if image.color.shape != first.color.shape:
            raise InputError(f"The recording changes size in frame {frame}. Cut it there.")
        if image.time <= chunk[-1].time:
            image = replace(image, time=chunk[-1].time + 1e-3)
        chunk.append(image)
        if image.time - chunk[0].time > _KEY_S or len(chunk) == _MOST_IN_A_CHUNK:
            yield chunk
            chunk = [image]
    if len(chunk) > 1:
        yield chunk

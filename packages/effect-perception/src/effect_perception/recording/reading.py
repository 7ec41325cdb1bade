"""Hands out a recording a few frames at a time, at the size that it is worked on."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import ceil

import cv2
import numpy as np

from effect_perception.camera import Frame, Image, Intrinsics
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.recording.masks import grown
from effect_perception.recording.sightings import TrackError

__all__ = ["Backdrop", "chunks", "reduced"]

_LONGEST_SIDE = 960
_KEY_S = 0.2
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
    for image in map(reduced, rest):
        if image.color.shape != first.color.shape:
            raise InputError("The recording changes size part of the way through. Cut it there.")
        if image.time <= chunk[-1].time:
            image = type(image)(**(vars(image) | {"time": chunk[-1].time + 1e-3}))
        chunk.append(image)
        if image.time - chunk[0].time > _KEY_S - 0.01 or len(chunk) == _MOST_IN_A_CHUNK:
            yield chunk
            chunk = [image]
    if len(chunk) > 1:
        yield chunk


class Backdrop:
    """Notices when the camera moves, which would be read as every entity moving."""

    def __init__(self, first: Image, entities: Array) -> None:
        self._gray = cv2.cvtColor(first.color, cv2.COLOR_RGB2GRAY)
        where = ~grown(entities, 10) & (cv2.cornerMinEigenVal(self._gray, 5) > 2e-4)
        self._corners = cv2.goodFeaturesToTrack(self._gray, 80, 0.01, 25, mask=where.view(np.uint8))

    def check(self, image: Image, frame: int) -> None:
        if self._corners is None or len(self._corners) < 12:
            return
        gray = cv2.cvtColor(image.color, cv2.COLOR_RGB2GRAY)
        moved, _, _ = cv2.calcOpticalFlowPyrLK(
            self._gray, gray, self._corners, self._corners.copy()
        )
        # People move too, so it takes nearly all of the corners.
        shift = float(np.quantile(np.linalg.norm(moved - self._corners, axis=-1), 0.15))
        if shift > max(gray.shape) / 160:
            text = f"the camera has moved by {shift:.0f} pixels. Fix it in place and record again."
            raise TrackError("camera moved", frame, None, text)

"""What is asked of a segmenter, and the geometry of masks."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from effect_perception.camera import Frame, Image
from effect_perception.demonstration import Array

__all__ = [
    "MaskTrack",
    "Patch",
    "Prompt",
    "Segmenter",
    "Window",
    "changed",
    "covers",
    "grown",
    "has_edge",
    "leaves_the_image",
    "piece_at",
    "pixels_of",
    "share",
]


@dataclass(frozen=True)
class Prompt:
    """Points on an object in the first frame, a box (x0, y0, x1, y1) round it, or both."""

    clicks: tuple[tuple[float, float], ...] = ()
    box: tuple[float, float, float, float] | None = None
    shape: str | None = None
    """One of the format's shapes, to overrule the one that is fitted."""

    def pixels(self) -> Array:
        """The clicks, then the box's two corners."""
        return np.array([*np.ravel(self.clicks), *(self.box or ())]).reshape(-1, 2)

    def scaled(self, factor: float) -> "Prompt":
        pixels = ((self.pixels() + 0.5) * factor - 0.5).tolist()
        count = len(self.clicks)
        box = self.box and (*pixels[count], *pixels[count + 1])
        return Prompt(tuple(map(tuple, pixels[:count])), box, self.shape)


class Window(NamedTuple):
    """A rectangle of whole pixels, without its far edges."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def around(cls, pixels: Array, shape: tuple[int, ...], margin: float) -> "Window":
        """The pixels' bounds and a margin, cut to the image but never empty."""
        size = np.array(shape[1::-1])
        low = np.clip(pixels.min(0) - margin, 0, size - 1).astype(int)
        return cls(*low.tolist(), *np.clip(pixels.max(0) + margin + 1, low + 1, size).astype(int))

    @classmethod
    def square(cls, centre: Array, side: float, shape: tuple[int, ...]) -> "Window":
        """Slid into the image where it would stick out."""
        size = np.array(shape[1::-1])
        sides = np.minimum(round(side), size)
        low = np.clip(np.round(centre - sides / 2), 0, size - sides).astype(int)
        return cls(*low.tolist(), *(low + sides).tolist())

    @property
    def area(self) -> tuple[slice, slice]:
        """An index into an image."""
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def cuts(self, mask: Array) -> bool:
        """Whether the mask reaches one of its sides that is not also the image's."""
        inside, (height, width) = mask[self.area], mask.shape
        sides = inside[:, 0], inside[0], inside[:, -1], inside[-1]
        limits = zip(sides, self, (0, 0, width, height), strict=True)
        return any(side.sum() > 2 and at != limit for side, at, limit in limits)


class Patch(NamedTuple):
    """A mask that is not empty, kept without its empty surroundings."""

    window: Window
    inside: Array

    @classmethod
    def of(cls, mask: Array) -> "Patch":
        window = Window.around(pixels_of(mask), mask.shape, 0)
        return cls(window, mask[window.area].copy())

    def pixels(self) -> Array:
        return np.asarray(pixels_of(self.inside) + self.window[:2])

    def mask(self, shape: tuple[int, ...]) -> Array:
        mask = np.zeros(shape[:2], bool)
        mask[self.window.area] = self.inside
        return mask


class MaskTrack(Protocol):
    """One object's later masks. Each is as large as the image, and found inside a window."""

    def look(self, color: Array, window: Window) -> Array:
        """Its mask in a later image; empty if it is not seen."""
        ...

    def forget(self) -> None:
        """The last mask was wrong, and must not guide the next."""
        ...


class Segmenter(Protocol):
    def find(self, color: Array, prompt: Prompt, elsewhere: Array) -> Array:
        """The mask of what the prompt points at. `elsewhere` are pixels on other objects."""
        ...

    def track(self, color: Array, mask: Array, window: Window) -> MaskTrack: ...


def pixels_of(mask: Array) -> Array:
    """The x and y of each true pixel, shape (n, 2)."""
    found = cv2.findNonZero(mask.astype(np.uint8))
    return np.empty((0, 2), int) if found is None else np.asarray(found).reshape(-1, 2)


def covers(mask: Array, pixels: Array) -> Array:
    """Whether each of the pixels (n, 2) is in the mask."""
    x, y = np.clip(np.round(pixels), 0, np.array(mask.shape[1::-1]) - 1).astype(int).T
    return np.asarray(mask[y, x])


def share(part: Array, whole: Array) -> float:
    """How much of the mask `whole` is also in `part`."""
    return np.count_nonzero(part & whole) / max(int(np.count_nonzero(whole)), 1)


def piece_at(mask: Array, pixels: Array) -> Array:
    """The connected pieces of the mask that have any of the pixels."""
    labels = cv2.connectedComponents(grown(mask, 1).view(np.uint8))[1]
    return np.asarray(mask & np.isin(labels, covers(labels, pixels)))


def grown(mask: Array, pixels: int) -> Array:
    """Dilated, or eroded if `pixels` is negative."""
    kernel = np.ones((2 * abs(pixels) + 1,) * 2, np.uint8)
    return np.asarray((cv2.dilate if pixels > 0 else cv2.erode)(mask.view(np.uint8), kernel) > 0)


def leaves_the_image(mask: Array) -> bool:
    """As a table or an arm does, and a thing on the table does not."""
    return Window(1, 1, mask.shape[1] - 1, mask.shape[0] - 1).cuts(mask)


def has_edge(color: Array, along: Array) -> bool:
    """Whether the image has an edge at most of these pixels, as it has round a thing."""
    if along.sum() < 10:
        return False
    area = Window.around(pixels_of(along), along.shape, 4).area
    smooth, kernel = cv2.blur(color[area], (3, 3)), np.ones((5, 5), np.uint8)
    return bool(
        np.median(cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, kernel).max(2)[along[area]]) > 15
    )


def changed(before: Image, after: Image, window: Window) -> Array:
    """Where in the window the colour or the depth differs by more than a camera's noise."""
    area = window.area
    a, b = (cv2.blur(image.color[area], (3, 3)) for image in (before, after))
    differs = cv2.absdiff(a, b).max(2) > 18
    if isinstance(before, Frame) and isinstance(after, Frame):
        was, now = before.depth[area], after.depth[area]
        differs |= grown(grown((was * now > 0) & (np.abs(now - was) > 0.012 * was), -1), 1)
    mask = np.zeros(after.color.shape[:2], bool)
    mask[area] = differs
    return mask

"""The box that a set of keypoints describes."""

from __future__ import annotations

from math import hypot
from typing import NamedTuple

from .program import Keypoints, Point
from .vectors import add, cross, dot, lift, mean, reject, scale, sub, unit

__all__ = ["Box", "mean_edges"]


def mean_edges(keypoints: Keypoints) -> tuple[Point, ...]:
    """The mean edge along each of the box's own axes; zero along z in an image."""
    if len(keypoints) == 4:
        keypoints = tuple(lift(corner) for corner in keypoints for _ in range(2))
    columns = [
        (
            (e + f + g + h - a - b - c - d) / 4,
            (c + d + g + h - a - b - e - f) / 4,
            (b + d + f + h - a - c - e - g) / 4,
        )
        for a, b, c, d, e, f, g, h in zip(*keypoints)
    ]
    return tuple(zip(*columns))


class Box(NamedTuple):
    """A centre, three right-handed unit axes and the full size along each."""

    centre: Point
    axes: tuple[Point, ...]
    size: Point

    @classmethod
    def of(cls, keypoints: Keypoints) -> Box:
        """The box with these corners, squared up from its longest edge if they are noisy."""
        edges = mean_edges(keypoints)
        size = tuple([hypot(*edge) for edge in edges])
        short, middle, long = sorted(range(3), key=size.__getitem__)
        axes = list(edges)
        axes[long] = unit(edges[long])
        axes[middle] = unit(reject(edges[middle], axes[long]))
        axes[short] = cross(axes[short - 2], axes[short - 1])
        return cls(mean(keypoints), tuple(axes), size)

    def keypoints(self) -> Keypoints:
        corners = [self.centre]
        for axis, size in zip(self.axes, self.size):
            half = scale(axis, size / 2)
            corners = [side for point in corners for side in (sub(point, half), add(point, half))]
        return tuple(corners)

    def distance(self, point: Point) -> float:
        """How far `point` is outside the box."""
        offset = sub(lift(point), self.centre)
        return hypot(*(max(abs(dot(offset, a)) - s / 2, 0) for a, s in zip(self.axes, self.size)))

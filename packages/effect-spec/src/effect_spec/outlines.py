"""The outline of an entity seen along one of the frame's axes."""

from __future__ import annotations

from math import cos, sin, tau

from .box import mean_edges
from .program import ROUND, Keypoints, Point
from .vectors import add, mean, scale

__all__ = ["hull", "surface"]

_RING = [(cos(tau * i / 32) / 2, sin(tau * i / 32) / 2) for i in range(32)]


def surface(keypoints: Keypoints, shape: str) -> list[Point]:
    """Points whose convex hull is the entity."""
    if len(keypoints) == 4 or shape not in ROUND:
        return list(keypoints)
    x, y, z = mean_edges(keypoints)
    ends = [add(mean(keypoints), scale(z, half)) for half in (-0.5, 0.5)]
    return [add(end, add(scale(x, u), scale(y, v))) for end in ends for u, v in _RING]


def hull(points: list[Point]) -> list[Point]:
    """The convex hull of 2D points, by the monotone chain."""
    ordered = sorted(set(points))
    outline: list[Point] = []
    for sweep in (ordered, ordered[::-1]):
        side: list[Point] = []
        for x, y in sweep:
            while len(side) > 1:
                (ax, ay), (bx, by) = side[-2:]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                side.pop()
            side.append((x, y))
        outline += side[:-1]
    return outline

"""Arithmetic on three-vectors held as tuples."""

from __future__ import annotations

from collections.abc import Sequence
from math import hypot

from .program import Point

__all__ = ["ZERO", "Z", "add", "cross", "dot", "lift", "mean", "reject", "scale", "sub", "unit"]

ZERO: Point = (0.0, 0.0, 0.0)
Z: Point = (0.0, 0.0, 1.0)


def lift(point: Sequence[float]) -> Point:
    """A point in 3D; an image's points get z = 0."""
    return (*point, 0.0)[:3]


def add(a: Point, b: Point) -> Point:
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


def sub(a: Point, b: Point) -> Point:
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


def scale(a: Point, factor: float) -> Point:
    return (a[0] * factor, a[1] * factor, a[2] * factor)


def dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Point, b: Point) -> Point:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def unit(a: Point) -> Point:
    """The direction of `a`; zero for a vector too short to have one."""
    length = hypot(*a)
    return scale(a, 1 / length) if length > 1e-12 else ZERO


def reject(a: Point, direction: Point) -> Point:
    """The part of `a` across a unit `direction`."""
    return sub(a, scale(direction, dot(a, direction)))


def mean(points: Sequence[Point]) -> Point:
    return lift([sum(values) / len(points) for values in zip(*points)])

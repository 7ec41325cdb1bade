"""Reads lengths, points, directions and keypoints in a program's frame."""

from __future__ import annotations

from math import hypot
from typing import NamedTuple

from .limits import MAX_METRES, MAX_PIXELS
from .nodes import Node
from .program import Keypoints, Point

__all__ = ["Space"]

_UNIT_SLACK = 0.05


class Space(NamedTuple):
    dimensions: int
    limit: float

    @classmethod
    def of(cls, frame: str) -> Space:
        return cls(2, MAX_PIXELS) if frame == "image" else cls(3, MAX_METRES)

    def coordinate(self, node: Node) -> float:
        value = node.number()
        if abs(value) <= self.limit:
            return value
        if self.dimensions == 2:
            raise node.expected(f"pixels, at most {self.limit:g}")
        raise node.error(
            f"{value:g} is beyond {self.limit:g} m, so it looks like millimetres or centimetres",
            "write metres (divide millimetres by 1000)",
        )

    def length(self, node: Node) -> float:
        if node.number() <= 0:
            raise node.expected("a length above 0")
        return self.coordinate(node)

    def point(self, node: Node) -> Point:
        what = "2 numbers, [x, y] in pixels" if self.dimensions == 2 else "3 numbers, [x, y, z]"
        return tuple(map(self.coordinate, node.items(what, [self.dimensions])))

    def direction(self, node: Node) -> Point:
        """A unit vector. In an image it may have a third number, into the picture."""
        items = node.items("a unit vector, [x, y, z]", [self.dimensions, 3])
        vector = tuple(item.number() for item in items)
        length = hypot(*vector)
        if abs(length - 1) > _UNIT_SLACK:
            fix = "divide it by its length" if length else "write a direction such as [0, 0, -1]"
            raise node.error(f"not a unit vector (its length is {length:.3g})", fix)
        return vector

    def points(self, node: Node, count: int, what: str) -> tuple[Point, ...]:
        # Long tracks pass through here: make nodes only to word an error or to convert a type.
        value, limit = node.value, self.limit
        if (
            type(value) is list
            and len(value) == count
            and all(type(point) is list and len(point) == self.dimensions for point in value)
            and all(type(x) is float and -limit <= x <= limit for point in value for x in point)
        ):
            return tuple(map(tuple, value))
        return tuple(map(self.point, node.items(f"{count} points, {what}", [count])))

    def keypoints(self, node: Node) -> Keypoints:
        return self.points(node, 2**self.dimensions, "the corners of its box")

"""Rigid motions. Angles are radians, counter-clockwise seen from the tip of the axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import atan2, cos, hypot, sin
from typing import NamedTuple

from .box import Box
from .program import Contact, Entity, Keypoints, Part, Point
from .vectors import ZERO, Z, add, cross, dot, lift, mean, reject, scale, sub, unit

__all__ = ["Motion", "angle_about", "parts_at", "tidy"]


def tidy(values: Sequence[float]) -> Point:
    """Rounded to a nanometre, so that a file shows 0.3 and not 0.30000000000000004."""
    return tuple([round(value, 9) + 0.0 for value in values])


def angle_about(axis: Point, before: Keypoints, after: Keypoints) -> float:
    """The turn about a unit `axis`, at most half a turn either way, that fits these best."""
    old, new = mean(before), mean(after)
    sine = cosine = 0.0
    for p, q in zip(before, after):
        a, b = reject(sub(lift(p), old), axis), sub(lift(q), new)
        sine += dot(cross(a, b), axis)
        cosine += dot(a, b)
    return atan2(sine, cosine)


class Motion(NamedTuple):
    """A turn by the rotation vector `turn` about `pivot`, and then a `shift`."""

    shift: Point = ZERO
    turn: Point = ZERO
    pivot: Point = ZERO

    @classmethod
    def between(cls, before: Keypoints, after: Keypoints) -> Motion:
        """The motion that takes one box to the other, pivoting on its centre."""
        pivot = mean(before)
        if before == after:
            return cls(pivot=pivot)
        shift = sub(mean(after), pivot)
        if len(before) == 4:
            return cls(shift, scale(Z, angle_about(Z, before, after)), pivot)
        pairs = list(zip(Box.of(before).axes, Box.of(after).axes))
        cosine = (sum(dot(a, b) for a, b in pairs) - 1) / 2
        sine_axis = scale(mean([cross(a, b) for a, b in pairs]), 1.5)
        axis = unit(sine_axis)
        if cosine < 0:
            # Toward a half turn the sine vanishes, but no point moves along the axis.
            a, b, c = (sub(new, old) for old, new in pairs)
            axis = unit(max(cross(a, b), cross(b, c), cross(c, a), key=lambda v: dot(v, v)))
        return cls(shift, scale(axis, atan2(dot(sine_axis, axis), cosine)), pivot)

    def inverse(self) -> Motion:
        return Motion(scale(self.shift, -1), scale(self.turn, -1), add(self.pivot, self.shift))

    def point(self, point: Point) -> Point:
        turned = self._rotate(sub(lift(point), self.pivot))
        return tidy(add(add(turned, self.pivot), self.shift)[: len(point)])

    def points(self, points: Keypoints) -> Keypoints:
        return points if self.shift == self.turn == ZERO else tuple(map(self.point, points))

    def direction(self, direction: Point) -> Point:
        if self.turn == ZERO:
            return direction
        return tidy(self._rotate(lift(direction))[: len(direction)])

    def contact(self, contact: Contact) -> Contact:
        return replace(
            contact,
            points=self.points(contact.points),
            approach=self.direction(contact.approach),
            drift=self.points(contact.drift),
        )

    def parts(self, parts: tuple[Part, ...]) -> tuple[Part, ...]:
        return tuple(replace(part, keypoints=self.points(part.keypoints)) for part in parts)

    def _rotate(self, vector: Point) -> Point:
        angle = hypot(*self.turn)
        if angle < 1e-12:
            return vector
        axis = scale(self.turn, 1 / angle)
        across = cross(axis, vector)
        return add(
            vector, add(scale(across, sin(angle)), scale(cross(axis, across), 1 - cos(angle)))
        )


def parts_at(entity: Entity, keypoints: Keypoints) -> tuple[Part, ...]:
    """The entity's parts, with its box at these keypoints."""
    return entity.parts and Motion.between(entity.keypoints, keypoints).parts(entity.parts)

"""Evenly spread points on a box."""

import numpy as np

from effect_perception.demonstration import Array
from effect_perception.shapes.cloud import Surface

__all__ = ["faces_of", "spaced"]


def spaced(low: float, high: float, spacing: float) -> Array:
    """The middles of the fewest equal steps that are no longer than `spacing`."""
    count = max(1, int(np.ceil((high - low) / spacing)))
    return np.asarray(low + (np.arange(count) + 0.5) * (high - low) / count)


def faces_of(low: Array, high: Array, spacing: float) -> Surface:
    """The six faces of the box between two corners, with outward normals."""
    faces = []
    for axis, normal in enumerate(np.eye(3)):
        for sign, at in ((-1, low[axis]), (1, high[axis])):
            lines = [[at] if i == axis else spaced(low[i], high[i], spacing) for i in range(3)]
            points = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 3)
            faces.append((points, np.tile(sign * normal, (len(points), 1))))
    return Surface(*map(np.concatenate, zip(*faces, strict=True)))

"""Turns noisy depth points into a smooth surface with normals."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from effect_perception.demonstration import Array

__all__ = ["Surface", "surface_of", "thinned"]

_NEIGHBOURS = 24


class Surface(NamedTuple):
    """Points (n, 3), and unit normals that face the camera."""

    points: Array
    normals: Array

    def where(self, chosen: Array) -> "Surface":
        return Surface(self.points[chosen], self.normals[chosen])


def thinned(points: Array, most: int) -> Array:
    """At most so many of the rows, the same ones each time."""
    if len(points) <= most:
        return points
    return points[np.random.default_rng(0).choice(len(points), most, replace=False)]


def surface_of(points: Array, eye: Array, most: int = 2000) -> Surface:
    """Each point moved onto its neighbours' plane, less the strays that depth has at edges."""
    points = thinned(points, most)
    distances, nearest = KDTree(points).query(points, list(range(1, _NEIGHBOURS + 1)))
    around = points[np.minimum(nearest, len(points) - 1)]
    centres = around.mean(1)
    offsets = around - centres[:, None]
    normals = np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets)[1][..., 0]
    normals *= np.where(((eye - points) * normals).sum(1, keepdims=True) < 0, -1, 1)
    smooth = points - ((points - centres) * normals).sum(1, keepdims=True) * normals
    spacing = np.asarray(distances)[:, _NEIGHBOURS // 2]
    return Surface(smooth, normals).where(spacing <= 2.2 * np.median(spacing))

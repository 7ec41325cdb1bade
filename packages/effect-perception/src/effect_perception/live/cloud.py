"""The coloured base-frame points that a view shows, less the table and the gripper."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from effect_perception.camera import transformed
from effect_perception.demonstration import Array
from effect_perception.live.values import Gripper, View

__all__ = ["Cloud", "clusters", "in_gripper", "joined", "pixels_of", "sample", "tone", "voxels"]

FEWEST = 15
"""Fewer points than this are not evidence of anything."""
_EDGE = 0.006
"""A pixel this far in front of one neighbour and behind the other is a smear between surfaces."""


class Cloud(NamedTuple):
    """Points, their RGB bytes and the camera position that each was seen from: all (n, 3)."""

    points: Array
    colours: Array
    eyes: Array

    def where(self, chosen: Array) -> "Cloud":
        return Cloud(self.points[chosen], self.colours[chosen], self.eyes[chosen])


def joined(clouds: Sequence[Cloud]) -> Cloud:
    return Cloud(*map(np.concatenate, zip(*clouds, strict=True)))


def tone(colours: Array) -> Array:
    """RGB bytes as hue and lightness, scaled so that shading moves a colour by about 1."""
    lifted = colours + 25.0
    total = lifted.sum(-1, keepdims=True)
    return np.concatenate([lifted / total / 0.07, np.log(total) / 0.55], axis=-1)


def pixels_of(view: View, points: Array) -> tuple[Array, Array]:
    """The nearest pixel of each base-frame point, as x, y, and its depth."""
    seen = (points - view.eye) @ view.base_from_camera[:3, :3]
    pixels = view.frame.intrinsics.project(seen).clip(-1e6, 1e6)
    return np.rint(pixels).astype(np.intp), seen[..., 2]


def in_gripper(points: Array, gripper: Gripper) -> Array:
    """Which points could be on a hand the size of Franka's, or on the wrist above it."""
    x, y, z = ((points - gripper.position) @ gripper.rotation).T
    x, y = np.abs(x), np.abs(y)
    outside = y - gripper.opening / 2
    fingers = (z < 0.014) & (z > -0.05) & (x < 0.016) & (outside > 0) & (outside < 0.03)
    palm = (z < -0.033) & (z > -0.3) & (y < 0.112) & (x < np.where(z < -0.09, 0.09, 0.038))
    return np.asarray(fingers | palm)


def sample(view: View, most: int, around: Array | None = None) -> Cloud:
    """About `most` evenly spread pixels, of the whole view or of the part that shows `around`."""
    frame = view.frame
    low, high = np.ones(2, np.intp), np.array(frame.depth.shape[::-1]) - 1
    if around is not None:
        pixels, _ = pixels_of(view, around)
        low, high = pixels.min(0).clip(low, high), pixels.max(0).clip(low, high)
    stride = max(1, round((np.prod(high - low) / most) ** 0.5))

    def shifted(image: Array, right: int = 0, down: int = 0) -> Array:
        return image[
            low[1] + down : high[1] + down : stride, low[0] + right : high[0] + right : stride
        ]

    depth = shifted(frame.depth)
    good = (depth > 0) & np.isfinite(depth)
    with np.errstate(invalid="ignore"):
        for x, y in ((1, 0), (0, 1)):
            before, after = depth - shifted(frame.depth, -x, -y), shifted(frame.depth, x, y) - depth
            good &= (before * after < 0) | (np.minimum(abs(before), abs(after)) < _EDGE * depth)
    seen = shifted(frame.intrinsics.rays)[good] * depth[good, None]
    points = transformed(view.base_from_camera, seen)
    cloud = Cloud(points, shifted(frame.color)[good], np.broadcast_to(view.eye, points.shape))
    return cloud.where(~in_gripper(points, view.gripper)) if view.gripper else cloud


def voxels(cloud: Cloud, size: float) -> Cloud:
    """One mean point for each small cube, which evens out both the density and the noise."""
    cells = np.floor(cloud.points / size).astype(np.int64) @ (1 << 40, 1 << 20, 1)
    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    columns = np.column_stack([cloud.points, cloud.colours]).T
    means = np.array([np.bincount(cell, column) for column in columns]) / np.bincount(cell)
    return Cloud(means[:3].T, means[3:].T.astype(np.uint8), cloud.eyes[first])


def clusters(cloud: Cloud, gap: float, contrast: float = np.inf) -> list[Array]:
    """The indices of each group of points that no gap and no step in `tone` divides."""
    count = len(cloud.points)
    if count < FEWEST:
        return []
    a, b = KDTree(cloud.points).query_pairs(gap, output_type="ndarray").T
    tones = tone(cloud.colours)
    alike = np.linalg.norm(tones[a] - tones[b], axis=1) < contrast
    links = coo_array((np.ones(alike.sum()), (a[alike], b[alike])), shape=(count, count))
    _, labels = connected_components(links, directed=False)
    return [np.flatnonzero(labels == n) for n in np.flatnonzero(np.bincount(labels) >= FEWEST)]

"""What stands on the table in the first views, cut into groups of points."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from effect_perception.demonstration import Array
from effect_perception.live.cloud import Cloud, clusters, joined, sample, tone, voxels
from effect_perception.live.fitting import NOISE
from effect_perception.live.ground import CLEARANCE, Ground
from effect_perception.live.values import View
from effect_perception.poses import Poses
from effect_perception.shapes.fit import FEWEST_POINTS

__all__ = ["Sight"]

_VOXEL, _GAP = 0.004, 0.009
_RANGE = 2.0
_PIXELS = 160_000


class Sight:
    """The points of all the views. A group is an array of indices into `cloud`."""

    def __init__(self, views: Sequence[View], ground: Ground) -> None:
        self.views, self.ground = views, ground
        cloud = joined([sample(view, _PIXELS) for view in views])
        near = np.linalg.norm(cloud.points - cloud.eyes, axis=1) < _RANGE
        self.cloud = voxels(cloud.where(near & (ground.height(cloud.points) > -NOISE)), _VOXEL)
        self.heights = ground.height(self.cloud.points)

    def groups(self, size: Array, level: float, colour: Array | None) -> Iterator[Array]:
        """Those that could be a box of this size and colour, on the table or `level` above it.

        Things touch and stack, so they are cut out by gaps, by colour and by height in turn.
        """
        heights, groups = self.heights, list(self._things)
        for low in {0.0, round(level, 2)}:
            groups += self._split((heights > low + CLEARANCE) & (heights < low + size[2] + NOISE))
        if colour is not None:
            alike = np.linalg.norm(tone(self.cloud.colours) - tone(colour), axis=1) < 1.2
            groups += self._split(alike & ((heights > CLEARANCE) | (size[2] < 2 * CLEARANCE)))
        kept: list[Array] = []
        for group in groups:
            spread = np.linalg.norm(np.ptp(self.cloud.points[group, :2], axis=0))
            if (
                len(group) >= FEWEST_POINTS
                and 0.4 * size[:2].max() < spread < 1.6 * np.linalg.norm(size[:2]) + 0.03
                and heights[group].max() > 0.6 * size[2] - NOISE
                and all(len(np.setxor1d(group, old, True)) > 0.05 * len(group) for old in kept)
            ):
                kept.append(group)
                yield group

    def within(self, pose: Poses) -> Cloud:
        """The points in a box, less those of whatever it stands on."""
        points = self.cloud.points
        above = points[:, 2] > pose.centre[2] - pose.reach + min(CLEARANCE, float(pose.reach))
        inside = (np.abs((points - pose.centre) @ pose.axes) < pose.half + NOISE).all(1)
        return self.cloud.where(inside & above)

    def apart_from(self, boxes: Sequence[Poses]) -> KDTree:
        """Whatever else stands on the table, to look points up in."""
        points = self.cloud.points[self.heights > CLEARANCE]
        for box in boxes:
            points = points[(np.abs(box.to_own(points)) > box.half + 0.012).any(1)]
        return KDTree(points)

    def goes_on_above(self, group: Array) -> bool:
        """Whether the group is only the lower part of something whose sides carry on upward."""
        own, points = self.cloud.points[group], self.cloud.points
        top = own[:, 2].max()
        brim = own[own[:, 2] > top - 0.012]
        low, high = brim.min(0) - NOISE, brim.max(0) + NOISE
        over = (points[:, 2] > top) & (points[:, 2] < top + 0.012)
        over &= ((points[:, :2] > low[:2]) & (points[:, :2] < high[:2])).all(1)
        return bool(over.sum() > 0.5 * len(brim))

    @cached_property
    def _things(self) -> list[Array]:
        raised = self.heights > CLEARANCE
        return self._split(raised) + self._split(raised, contrast=0.5)

    def _split(self, chosen: Array, contrast: float = np.inf) -> list[Array]:
        indices = np.flatnonzero(chosen)
        return [indices[group] for group in clusters(self.cloud.where(indices), _GAP, contrast)]

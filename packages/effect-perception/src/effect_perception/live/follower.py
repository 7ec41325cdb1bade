"""Follows one entity: predicts from the hand, then believes whichever pose the views support."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from effect_spec import Entity
from scipy.spatial import KDTree

from effect_perception.live.cloud import FEWEST, Cloud, clusters, joined, sample, voxels
from effect_perception.live.estimate import Estimate, Status
from effect_perception.live.fitting import NOISE, Evidence, Palette, evidence, misfit, refine
from effect_perception.live.freedom import Slider, freedom_of
from effect_perception.live.grasp import Grasp
from effect_perception.live.ground import CLEARANCE, Ground
from effect_perception.live.skin import Skin
from effect_perception.live.values import Gripper, View
from effect_perception.poses import UP, Poses, swing
from effect_perception.shapes.cloud import thinned

__all__ = ["Follower"]

_PIXELS, _POINTS = 2500, 350
_NEAR, _FAR = (0.028, 0.014, 0.008, 0.006), (0.05, 0.03, 0.015)
_SEARCH = 0.25
_STEADY = 0.0015


def _within_reach(box: Poses, others: Sequence["Follower"]) -> Iterator["Follower"]:
    """Those that could share points with the box."""
    centres, halves = np.reshape(
        [(o.pose.centre, o.pose.half) for o in others], (-1, 2, 3)
    ).swapaxes(0, 1)
    reaches = np.linalg.norm(halves + NOISE, axis=1, keepdims=True) + box.half
    return compress(others, (np.abs((centres - box.centre) @ box.axes) < reaches).all(1))


class Follower:
    def __init__(
        self, entity: Entity, pose: Poses, skin: Skin, palette: Palette | None, ground: Ground
    ) -> None:
        self.entity, self.pose, self.skin = entity, pose, skin
        self._palette, self._ground = palette, ground
        self.clutter: KDTree | None = None
        """The other things that were there at the start, which it must never jump to."""
        self.slider: Slider | None = None
        self.zero = pose
        """Where it was found or, on a joint, where it is at position 0."""
        self.grasp: Grasp | None = None
        self.status: Status = "seen"
        self.seen_at = self.lost_at = 0.0
        self._last_seen = self._rest = pose
        self._usual_strays = 0.0

    def estimate(self, time_s: float) -> Estimate:
        age = max(time_s - self.seen_at, 0.0)
        return Estimate(self.pose.keypoints(), self.status, age, self.grasp)

    def take(self, gripper: Gripper) -> None:
        self.grasp, self._rest = Grasp(gripper, self.pose, self.slider), self.pose

    def carry(self, gripper: Gripper) -> None:
        if self.grasp:
            self.pose = self._jointed(self.grasp.pose(gripper))

    def look(self, views: Sequence[View], others: Sequence["Follower"]) -> None:
        """Correct the pose to what views of one instant show."""
        gripper, time_s = views[0].gripper, views[0].frame.time
        expected = self._jointed(self.grasp.pose(gripper)) if self.grasp and gripper else self.pose
        pose, found = expected, self._evidence(expected, views)
        if not self.entity.fixed:
            pose, found = self._best(expected, found, views, others)
        if found.shows:
            self.status, self.seen_at, self._last_seen = "seen", time_s, pose
        elif found.refuted >= 10 and found.doubt > 0.5:
            self.lost_at = self.lost_at if self.status == "lost" else time_s
            self.status = "lost"
        elif self.status != "lost":
            self.status = "held" if self.grasp else "hidden"
        if found.shows and pose is not expected:
            self.pose = pose
            if self.grasp and gripper:
                self.grasp = Grasp(gripper, pose, self.slider)

    def _best(
        self, expected: Poses, before: Evidence, views: Sequence[View], others: Sequence["Follower"]
    ) -> tuple[Poses, Evidence]:
        cloud = self._cloud(expected, 0.028, views, others)
        # Just after a release or a knock, the evidence says that it is not standing as it was.
        standing = not self.grasp and before.doubt < 0.03 and self._is_level(expected)
        strays = self._strays(expected, cloud)
        # Most things stand still, and one short step is enough to show it.
        is_calm = standing and strays < self._usual_strays + 0.03
        pose = self._refined(expected, cloud, _NEAR[2:3], standing=True) if is_calm else expected
        if not is_calm or expected.distance(pose) > _STEADY:
            pose = self._refined(pose, cloud, _NEAR, standing=standing)
        found = before
        if self.grasp or self._has_moved(expected, pose, cloud):
            found = self._evidence(pose, views)
        if found is before or found.score < before.score - 2:
            pose, found = expected, before
        # A move toward the camera refutes little, but leaves its points unexplained.
        strays = strays if pose is expected else self._strays(pose, cloud)
        has_strays, fitted = strays > self._usual_strays + 0.25, pose
        for wide in (False, True):
            doubted = found.refuted >= 6 and found.doubt >= (0.25 if wide else 0.08)
            if not doubted and (wide or not has_strays):
                break
            for seed in self._searched(views, others) if wide else self._other_places(pose):
                other = self._refined(seed, self._cloud(seed, 0.04, views, others), _FAR)
                other = self._refined(other, self._cloud(other, 0.02, views, others), _NEAR)
                # A box that is turned by more also fits with its corners in another order.
                if np.linalg.norm(seed.turn_to(other)) > np.pi / 4:
                    continue
                rival = self._evidence(other, views)
                if rival.shows and rival.score > found.score + 5 and rival.doubt < 0.15:
                    pose, found = other, rival
                    if found.doubt < 0.04:
                        break
        # Those that a wider look did not explain belong to something else, such as the arm.
        in_vain = has_strays and pose is fitted
        self._usual_strays = strays if in_vain else min(self._usual_strays, strays)
        return pose, found

    def _strays(self, pose: Poses, cloud: Cloud) -> float:
        """The share of the points that are not on it."""
        return float((misfit(self.skin, pose, cloud) > 2 * NOISE).sum() / (len(cloud.points) + 50))

    def _has_moved(self, old: Poses, new: Poses, cloud: Cloud) -> bool:
        """Small changes that fit the points no better are noise, and would add up to a drift."""
        if old.distance(new) < _STEADY:
            return False
        before, after = (np.exp(-((misfit(self.skin, p, cloud) / NOISE) ** 2)) for p in (old, new))
        return bool((after - before).sum() > 2 + 0.015 * len(before))

    def _other_places(self, pose: Poses) -> Iterator[Poses]:
        """It went on farther, or slipped where it was last seen, or was never picked up."""
        yield pose
        if self.grasp:
            yield from (p for p in (self._last_seen, self._rest) if p.distance(pose) > 0.01)

    def _searched(self, views: Sequence[View], others: Sequence["Follower"]) -> list[Poses]:
        """Seeds on whatever of its colour, nearby or below, no other entity accounts for."""
        if self.slider:
            sweep = self.slider.sweep(self.zero)
            return [max(sweep, key=lambda pose: self._evidence(pose, views).score)]
        here, size = self.pose, 2 * np.linalg.norm(self.pose.half)
        height = float(self._ground.height(here.centre)) + here.half.max()
        half = np.array([_SEARCH, _SEARCH, height / 2])
        region = Poses(here.centre + UP * (here.half.max() - height / 2), np.eye(3), half)
        cloud = voxels(self._cloud(region, 0.01, views, others, 8 * _PIXELS, 4000), 0.006)
        level = self._rest if self.grasp or not self._is_level(here) else here
        seeds = []
        for group in clusters(cloud, 0.015):
            low, high = cloud.points[group].min(0), cloud.points[group].max(0)
            if 0.3 * size < np.linalg.norm(high - low) < 1.5 * size:
                centre = np.append((low + high)[:2] / 2, high[2] - level.reach)
                seeds.append(Poses(centre, level.axes, level.half))
        return sorted(seeds, key=here.distance)[:3]

    def _is_level(self, pose: Poses) -> bool:
        return bool(pose.axes[2] @ self.zero.axes[2] > 0.9995)

    def _jointed(self, pose: Poses) -> Poses:
        slider = self.slider
        return slider.at(self.zero, slider.position(self.zero, pose)) if slider else pose

    def _evidence(self, pose: Poses, views: Sequence[View]) -> Evidence:
        return evidence(self.skin, pose, views, self._palette)

    def _refined(
        self, pose: Poses, cloud: Cloud, reaches: Sequence[float], *, standing: bool = False
    ) -> Poses:
        if self.slider:
            freedom = self.slider.freedom(pose)
        else:
            freedom = freedom_of(self.entity, pose, standing=standing)
            freedom *= reaches[0] / _NEAR[0]
        fitted = refine(self.skin, pose, cloud, freedom, reaches)
        if self.entity.is_symmetric and not self.slider:
            # No view shows its spin, so it takes the least turn that gives it this tilt.
            tilt = swing(pose.axes[:, 2], fitted.axes[:, 2])
            return Poses(fitted.centre, tilt @ pose.axes, pose.half)
        return self._jointed(fitted)

    def _cloud(
        self,
        box: Poses,
        margin: float,
        views: Sequence[View],
        others: Sequence["Follower"],
        pixels: int = _PIXELS,
        most: int = _POINTS,
    ) -> Cloud:
        """The points in and round a box that could be this entity's."""
        box = Poses(box.centre, box.axes, box.half + margin)
        cloud = joined([sample(view, pixels, box.keypoints()) for view in views])
        chosen = (np.abs((cloud.points - box.centre) @ box.axes) < box.half).all(1)
        if self._palette:
            chosen &= self._palette.has(cloud.colours)
        if self.pose.half.min() > CLEARANCE or not self._palette:
            chosen &= self._ground.height(cloud.points) > CLEARANCE
        cloud = cloud.where(thinned(np.flatnonzero(chosen), 2 * most))
        if self.clutter is not None:
            gaps, _ = self.clutter.query(cloud.points, distance_upper_bound=1.5 * NOISE)
            cloud = cloud.where(np.isinf(gaps))
        for other in _within_reach(box, others):
            own = (cloud.points - other.pose.centre) @ other.pose.axes
            near = (np.abs(own) < other.pose.half + NOISE).all(1)
            if near.sum() >= FEWEST and other.status != "lost":
                theirs = cloud.where(near)
                gaps = misfit(other.skin, other.pose, theirs)
                near[near] = (gaps < NOISE) & (gaps < misfit(self.skin, self.pose, theirs))
                cloud = cloud.where(~near)
        return cloud.where(thinned(np.arange(len(cloud.points)), most))

"""The places in the first views where an entity could be, each with the cost of believing it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from effect_spec import Entity
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array
from effect_perception.live.cloud import Cloud, clusters, joined, sample, tone, voxels
from effect_perception.live.fitting import NOISE, evidence, misfit, refine
from effect_perception.live.freedom import freedom_of
from effect_perception.live.ground import CLEARANCE, Ground
from effect_perception.live.skin import Skin, is_round
from effect_perception.live.values import View
from effect_perception.poses import UP, Poses
from effect_perception.shapes import fit_entity
from effect_perception.shapes.cloud import thinned
from effect_perception.shapes.fit import FEWEST_POINTS

__all__ = ["Candidate", "Sight", "Wanted", "candidates", "colour_of", "points_of", "turned"]

_VOXEL, _GAP = 0.004, 0.009
_RANGE = 2.0
_PIXELS = 160_000
_WORST = 10.0
_REACHES = (0.03, 0.02, 0.012, 0.008, 0.006, 0.006)


def turned(pose: Poses, yaw: float) -> Poses:
    return pose.moved(Rotation.from_rotvec(yaw * UP).as_matrix(), pose.centre, np.zeros(3))


def colour_of(entity: Entity) -> Array | None:
    """As RGB bytes, if the program gives one."""
    colour = (entity.appearance or {}).get("color")
    parts = tuple(colour) if isinstance(colour, tuple | list) else ()
    if len(parts) == 3 and all(isinstance(part, int | float) and 0 <= part <= 1 for part in parts):
        return 255 * np.array(parts)
    return None


class Sight:
    """What stands on the table in the first views."""

    def __init__(self, views: Sequence[View], ground: Ground) -> None:
        self.views, self.ground = views, ground
        cloud = joined([sample(view, _PIXELS) for view in views])
        near = np.linalg.norm(cloud.points - cloud.eyes, axis=1) < _RANGE
        self.cloud = voxels(cloud.where(near & (ground.height(cloud.points) > -NOISE)), _VOXEL)
        self.heights = ground.height(self.cloud.points)

    @cached_property
    def things(self) -> list[Array]:
        """Groups of points: those that touch, and those that touch and have one colour."""
        raised = self.heights > CLEARANCE
        return self.groups(raised) + self.groups(raised, contrast=0.5)

    def groups(self, chosen: Array, contrast: float = np.inf) -> list[Array]:
        indices = np.flatnonzero(chosen)
        return [indices[group] for group in clusters(self.cloud.where(indices), _GAP, contrast)]


@dataclass(frozen=True)
class Wanted:
    """An entity to look for. With parts on joints, `skin` and `outline` take those in too."""

    entity: Entity
    written: Poses
    level: float
    """The height of its underside above the table, in the program."""
    skin: Skin
    outline: Array
    """The written corners of all its parts."""
    has_parts: bool


@dataclass(frozen=True)
class Candidate:
    pose: Poses
    cost: float
    members: Array
    """The indices of its points in the `Sight`."""
    is_ideal: bool
    """Whether the entity's ideal shape fits those points."""


def _groups(wanted: Wanted, sight: Sight, size: Array) -> Iterator[Array]:
    """Groups of about the right size, cut out in several ways, since things touch and stack."""
    heights, groups = sight.heights, list(sight.things)
    for level in {0.0, round(wanted.level, 2)}:
        groups += sight.groups((heights > level + CLEARANCE) & (heights < level + size[2] + NOISE))
    if (colour := colour_of(wanted.entity)) is not None:
        alike = np.linalg.norm(tone(sight.cloud.colours) - tone(colour), axis=1) < 1.2
        groups += sight.groups(alike & ((heights > CLEARANCE) | (size[2] < 2 * CLEARANCE)))
    kept: list[Array] = []
    for group in groups:
        spread = np.linalg.norm(np.ptp(sight.cloud.points[group, :2], axis=0))
        fits = 0.4 * size[:2].max() < spread < 1.6 * np.linalg.norm(size[:2]) + 0.03
        if fits and len(group) >= FEWEST_POINTS and heights[group].max() > 0.6 * size[2] - NOISE:
            if not any(len(np.setxor1d(group, old, True)) < 0.05 * len(group) for old in kept):
                kept.append(group)
                yield group


def _standing(wanted: Wanted) -> Poses:
    """The upright box round the outline, lined up with the entity's most level axis."""
    axes = wanted.written.axes
    x, y, _ = axes[:, np.abs(axes[2]).round(1).argmin()]
    frame = Rotation.from_rotvec(np.arctan2(y, x) * UP).as_matrix()
    low, high = (wanted.outline @ frame).min(0), (wanted.outline @ frame).max(0)
    return Poses(frame @ (low + high) / 2, frame, (high - low) / 2)


def _judged(wanted: Wanted, standing: Poses, sight: Sight, group: Array) -> Iterator[Candidate]:
    entity, cloud, size = wanted.entity, sight.cloud.where(group), 2 * standing.half
    eyes, counts = np.unique(cloud.eyes, axis=0, return_counts=True)
    eye, lowest = eyes[counts.argmax()], cloud.points[:, 2].min()
    floor = float((cloud.points[:, 2] - sight.heights[group]).mean())
    fitted = fit_entity(cloud.points, floor, eye)
    seen = Poses.fit(fitted.keypoints)
    # It stands on the table, or as high as in the program, or on whatever its top implies.
    under = 2 * seen.half[2] - size[2]
    level = min((0.0, wanted.level), key=lambda height: abs(height - under))
    off = (under - level) / (0.005 + 0.06 * size[2])
    if off > 1.5 and lowest - floor > under - NOISE:
        level, off = under, 1.5
    common = off**2
    if (colour := colour_of(entity)) is not None:
        common += float(((tone(np.median(cloud.colours, axis=0)) - tone(colour)) ** 2).sum())
    sample_ = cloud.where(thinned(np.arange(len(group)), 500))
    upright = abs(wanted.written.axes[2, 2]) > 0.9
    spins = is_round(entity) and upright and np.ptp(size[:2]) < 0.1 * size[0]
    for quarter in range(4 if wanted.has_parts else 1 if spins else 2):
        spare = size[:2] - 2 * np.roll(seen.half[:2], quarter)
        scale = np.where(spare > 0, 0.008 + 0.12 * size[:2], 0.006 + 0.06 * size[:2])
        by_size = float(((spare / scale) ** 2).sum())
        if common + by_size > 3 * _WORST:
            continue
        frame = turned(seen, quarter * np.pi / 2).axes
        # What is missing is on the far side.
        away = np.sign((seen.centre - eye) @ frame)[:2] * (spare / 2 - NOISE).clip(0)
        centre = seen.centre + frame[:, :2] @ away * (not is_round(fitted))
        centre[2] = floor + level + standing.half[2]
        turn = np.eye(3) if spins else frame @ standing.axes.T
        pose = wanted.written.moved(turn, standing.centre, centre - standing.centre)
        freedom = freedom_of(entity, pose, standing=True) * [1, 1, 1, 0, 0, 1]
        ideal = refine(wanted.skin, pose, sample_, freedom, _REACHES)
        strays = float((misfit(wanted.skin, ideal, sample_) > NOISE).mean())
        found = evidence(wanted.skin, ideal, sight.views)
        if strays < 0.2 and found.doubt < 0.06 and found.confirmed > 0.2 * found.facing:
            cost = (strays / 0.15) ** 2 + (found.doubt / 0.04) ** 2 + min(by_size, 2.0)
            yield Candidate(ideal, common + cost, group, True)
        else:
            unlike = upright and (fitted.shape != entity.shape) + (is_round(fitted) != spins)
            yield Candidate(pose, common + by_size + 2 + unlike, group, False)


def candidates(wanted: Wanted, sight: Sight) -> list[Candidate]:
    """The cheapest at each distinct place, cheapest first."""
    standing = _standing(wanted)
    groups = _groups(wanted, sight, 2 * standing.half)
    found = [each for group in groups for each in _judged(wanted, standing, sight, group)]
    distinct: list[Candidate] = []
    for candidate in sorted(found, key=lambda each: each.cost):
        apart = (
            (np.abs(other.pose.to_own(candidate.pose.centre)) > other.pose.half + NOISE).any()
            for other in distinct
        )
        if candidate.cost < _WORST and all(apart):
            distinct.append(candidate)
    return distinct


def points_of(sight: Sight, pose: Poses, margin: float = NOISE) -> Cloud:
    """The points in a box, less those of whatever it stands on."""
    points = sight.cloud.points
    inside = (np.abs((points - pose.centre) @ pose.axes) < pose.half + margin).all(1)
    above = points[:, 2] > pose.centre[2] - pose.reach + min(CLEARANCE, float(pose.reach))
    return sight.cloud.where(inside & above)

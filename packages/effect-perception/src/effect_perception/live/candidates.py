"""The places where an entity could be, each with the cost of believing it.

A cost is a sum of squared errors, each in units of what noise and occlusion often cause.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from effect_spec import Entity
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array
from effect_perception.live.cloud import tone
from effect_perception.live.fitting import NOISE, evidence, misfit, refine
from effect_perception.live.freedom import freedom_of
from effect_perception.live.sight import Sight
from effect_perception.live.skin import Skin, is_round
from effect_perception.poses import UP, Poses
from effect_perception.shapes import fit_entity
from effect_perception.shapes.cloud import thinned

__all__ = ["Candidate", "Wanted", "candidates", "turned"]

_NOT_IDEAL, _ON_SOMETHING_ELSE, _CUT_SHORT = 2.0, 4.0, 4.0
_REACHES = (0.03, 0.02, 0.012, 0.008, 0.006, 0.006)


@dataclass(frozen=True)
class Wanted:
    """An entity to look for. With parts on joints, `skin` and `standing` take those in too."""

    entity: Entity
    written: Poses
    standing: Poses
    """The upright box round it, in the program."""
    level: float
    """The height of its underside above the table, in the program."""
    skin: Skin
    has_parts: bool

    @property
    def is_upright(self) -> bool:
        return bool(abs(self.written.axes[2, 2]) > 0.9)

    @property
    def spins(self) -> bool:
        """Whether its shape is the same at any turn about the vertical."""
        half = self.written.half
        return bool(is_round(self.entity) and self.is_upright and np.ptp(half[:2]) < 0.1 * half[0])

    @property
    def colour(self) -> Array | None:
        """As RGB bytes, if the program gives one."""
        colour = self.entity.color
        return None if colour is None else 255 * np.array(colour)


@dataclass(frozen=True)
class Candidate:
    pose: Poses
    cost: float
    members: Array
    """Its own points in the `Sight`."""
    is_ideal: bool
    """Whether the entity's ideal shape fits those points."""


def turned(pose: Poses, yaw: float) -> Poses:
    return pose.moved(Rotation.from_rotvec(yaw * UP).as_matrix(), pose.centre, np.zeros(3))


def _level(wanted: Wanted, heights: Array, top: float) -> tuple[float, float]:
    """It stands on the table, or as high as in the program, or on whatever its top implies."""
    tall = 2 * wanted.standing.half[2]
    level = min((0.0, wanted.level), key=lambda height: abs(height + tall - top))
    cost = ((top - tall - level) / (0.005 + 0.06 * tall)) ** 2
    if cost > _ON_SOMETHING_ELSE and heights.min() > top - tall - NOISE > 0:
        return top - tall, _ON_SOMETHING_ELSE + (top - tall) / 0.1
    return level, cost


def _settled(wanted: Wanted, pose: Poses, sight: Sight, group: Array) -> Candidate | None:
    """The ideal shape fitted to the group from this start, if it fits."""
    cloud, skin = sight.cloud.where(group), wanted.skin
    freedom = freedom_of(wanted.entity, pose, standing=True) * [1, 1, 1, 0, 0, 1]
    pose = refine(skin, pose, cloud.where(thinned(np.arange(len(group)), 500)), freedom, _REACHES)
    noise = NOISE * ((cloud.points - cloud.eyes) ** 2).sum(1).clip(1, 2)
    on, found = misfit(skin, pose, cloud) < noise, evidence(skin, pose, sight.views)
    if on.mean() < 0.8 or found.doubt > 0.06 or found.confirmed < 0.2 * found.facing:
        return None
    return Candidate(
        pose, ((1 - on.mean()) / 0.15) ** 2 + (found.doubt / 0.04) ** 2, group[on], True
    )


def _judged(wanted: Wanted, sight: Sight, group: Array, worst: float) -> Iterator[Candidate]:
    cloud, standing, size = sight.cloud.where(group), wanted.standing, 2 * wanted.standing.half
    cost = _CUT_SHORT * sight.goes_on_above(group)
    if wanted.colour is not None:
        cost += ((tone(np.median(cloud.colours, axis=0)) - tone(wanted.colour)) ** 2).sum()
    if cost > worst:
        return
    eyes, counts = np.unique(cloud.eyes, axis=0, return_counts=True)
    eye, floor = eyes[counts.argmax()], float((cloud.points[:, 2] - sight.heights[group]).mean())
    fitted = fit_entity(cloud.points, floor, eye)
    seen = Poses.fit(fitted.keypoints)
    level, by_level = _level(wanted, sight.heights[group], 2 * seen.half[2])
    cost += by_level
    for quarter in range(4 if wanted.has_parts else 1 if wanted.spins else 2):
        spare = size[:2] - 2 * np.roll(seen.half[:2], quarter)
        scale = np.where(spare > 0, 0.008 + 0.12 * size[:2], 0.006 + 0.06 * size[:2])
        by_size = ((spare / scale) ** 2).sum()
        if cost > worst or by_size > 3 * worst:
            continue
        frame = turned(seen, quarter * np.pi / 2).axes
        # What is missing is on the far side.
        away = np.sign((seen.centre - eye) @ frame)[:2] * (spare / 2 - NOISE).clip(0)
        centre = seen.centre + frame[:, :2] @ away * (not is_round(fitted))
        centre[2] = floor + level + standing.half[2]
        turn = np.eye(3) if wanted.spins else frame @ standing.axes.T
        pose = wanted.written.moved(turn, standing.centre, centre - standing.centre)
        if ideal := _settled(wanted, pose, sight, group):
            yield Candidate(ideal.pose, cost + ideal.cost + min(by_size, 2), ideal.members, True)
        else:
            unlike = (fitted.shape != wanted.entity.shape) + (is_round(fitted) != wanted.spins)
            inside = (np.abs(pose.to_own(cloud.points)) < pose.half + 2 * NOISE).all(1)
            total = cost + by_size + _NOT_IDEAL + unlike * wanted.is_upright
            yield from [Candidate(pose, total, group[inside], False)] if inside.any() else ()


def candidates(forms: Sequence[Wanted], sight: Sight, worst: float) -> list[Candidate]:
    """For any form of one entity: the cheapest at each place, cheapest first, up to `worst`."""
    found = [
        candidate
        for form in forms
        for group in sight.groups(2 * form.standing.half, form.level, form.colour)
        for candidate in _judged(form, sight, group, worst)
    ]
    distinct: list[Candidate] = []
    for candidate in sorted(found, key=lambda each: each.cost):
        apart = (
            (np.abs(other.pose.to_own(candidate.pose.centre)) > other.pose.half + NOISE).any()
            for other in distinct
        )
        if candidate.cost < worst and all(apart):
            distinct.append(candidate)
    return distinct

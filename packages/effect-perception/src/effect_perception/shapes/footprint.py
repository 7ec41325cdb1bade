"""The circle or the rectangle that an object covers, seen from above."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from effect_perception.demonstration import Array
from effect_perception.shapes.cloud import Surface

__all__ = ["DIRECTIONS", "Footprint", "footprint_of"]

_COUNT = 120
_ANGLES = np.arange(_COUNT) * 2 * np.pi / _COUNT
DIRECTIONS: Array = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_SLACK = 0.003


class Footprint(NamedTuple):
    centre: Array
    half: Array
    yaw: float
    is_round: bool

    @property
    def axes(self) -> Array:
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        return np.array([[cos, -sin], [sin, cos]])

    def reach(self) -> Array:
        """How far it extends along each of `DIRECTIONS`."""
        own = self.half[0] if self.is_round else np.abs(DIRECTIONS @ self.axes) @ self.half
        return np.asarray(DIRECTIONS @ self.centre + own)

    def inside(self, points: Array) -> Array:
        """How far inside its outline the points are."""
        own = (points[:, :2] - self.centre) @ self.axes
        if self.is_round:
            return np.asarray(self.half[0] - np.linalg.norm(own, axis=1))
        return np.asarray((self.half - np.abs(own)).min(1))


def _rectangle(reach: Array) -> Footprint:
    east, north, west, south = reach.reshape(4, -1)
    best = int(((east + west) * (north + south)).argmin())
    middle = np.array([east[best] - west[best], north[best] - south[best]]) / 2
    half = np.array([east[best] + west[best], north[best] + south[best]]) / 2
    rectangle = Footprint(middle, half, float(_ANGLES[best]), False)
    return rectangle._replace(centre=rectangle.axes @ middle)


def _squared_to(rectangle: Footprint, sides: Surface) -> Footprint:
    """Turned to its flat sides, which give the turn more finely than the outline does."""
    found = rectangle
    for _ in range(2):
        own, facing = (sides.points[:, :2] - found.centre) @ found.axes, sides.normals[:, :2]
        facing = facing @ found.axes
        lever = slope = 0.0
        for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
            on = (sign * facing[:, axis] > 0.8) & (sign * own[:, axis] > found.half[axis] - 0.006)
            if on.sum() > 20:
                face = own[on] - own[on].mean(0)
                lever += face[:, 1 - axis] @ face[:, 1 - axis]
                slope += (2 * axis - 1) * face[:, 0] @ face[:, 1]
        found = found._replace(yaw=found.yaw + slope / (lever + 1e-3))
    return found


def _circle(reach: Array) -> Footprint:
    """The circle that most of the outline follows: a handle or a hidden back does not."""
    design = np.column_stack([DIRECTIONS, np.ones(_COUNT)])
    steps = [np.arange(3) * step for step in (_COUNT // 6, _COUNT // 4, _COUNT // 3)]
    triples = (np.arange(_COUNT)[:, None, None] + steps).reshape(-1, 3) % _COUNT
    circles = np.linalg.solve(design[triples], reach[triples][..., None])[..., 0]
    errors = np.abs(circles @ design.T - reach)
    best = errors[np.minimum(errors, _SLACK).sum(1).argmin()]
    x, y, radius = np.linalg.lstsq(design[best < _SLACK / 2], reach[best < _SLACK / 2])[0]
    return Footprint(np.array([x, y]), np.full(2, max(radius, 0.002)), 0.0, True)


def _off_axis(centre: Array, sides: Surface) -> Array:
    """How far each point is from the others of its height and facing, measured from an axis."""
    radii = np.linalg.norm(sides.points[:, :2] - centre, axis=1)
    outward = ((sides.points[:, :2] - centre) * sides.normals[:, :2]).sum(1) > 0
    rings = np.unique(sides.points[:, 2] // 0.003 * 2 + outward, return_inverse=True)[1]
    counts = np.bincount(rings)
    medians = radii[np.lexsort((radii, rings))][np.cumsum(counts) - (counts + 1) // 2]
    return np.asarray(radii - medians[rings])


def _turned(circle: Footprint, sides: Surface, reach: Array) -> Footprint:
    """Centred on the axis of its sides, if they show that a hidden back misled the outline."""
    centre = optimize.least_squares(
        _off_axis, circle.centre, args=(sides,), loss="cauchy", f_scale=0.001, max_nfev=12
    ).x
    was, now = (np.median(np.abs(_off_axis(at, sides))) for at in (circle.centre, centre))
    if now > 0.7 * was or np.linalg.norm(centre - circle.centre) < _SLACK:
        return circle
    radius = np.quantile(reach - DIRECTIONS @ centre, 0.7)
    return Footprint(centre, np.full(2, radius), 0.0, True)


def footprint_of(surface: Surface) -> Footprint:
    reach = np.quantile(surface.points[:, :2] @ DIRECTIONS.T, 0.997, axis=0)
    rectangle, circle = _rectangle(reach), _circle(reach)
    sides = surface.where(np.abs(surface.normals[:, 2]) < 0.7)
    # The points of a large face are sparse, which rounds its corners by more than the noise.
    slack = max(_SLACK, 0.12 * rectangle.half.min())
    misfit = [np.minimum(np.abs(f.reach() - reach), slack).mean() for f in (rectangle, circle)]
    is_round, largest = misfit[1] < misfit[0], 1.2 * rectangle.half.max()
    if len(sides.points) > 0.25 * len(surface.points):
        # Flat sides all face one of four ways, and round ones do not.
        facing = np.arctan2(sides.normals[:, 1], sides.normals[:, 0])
        squareness = abs(np.exp(4j * facing).mean())
        is_round = squareness < 0.2 or (is_round and squareness < 0.45)
        circle = _turned(circle, sides, reach) if is_round else circle
        largest *= 1.25  # The rectangle lacks the hidden back.
    holds_it = np.mean(circle.inside(surface.points) > -0.004) > 0.85
    if is_round and holds_it and circle.half[0] < largest:
        return circle
    rectangle = _squared_to(rectangle, sides)
    low, high = np.quantile(surface.points[:, :2] @ rectangle.axes, [0.003, 0.997], axis=0)
    return rectangle._replace(centre=rectangle.axes @ (low + high) / 2, half=(high - low) / 2)

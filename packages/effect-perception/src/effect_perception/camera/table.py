"""Finds the table in depth, and checks a calibration against it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from effect_perception.camera.frame import Frame, Intrinsics, transformed
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.poses import unit

__all__ = ["Table", "check_calibration", "check_calibration_without_depth", "fit_table"]

_SAMPLES = 4000
_MOST_TILT = 4.0
"""Degrees by which a good calibration may tilt the table."""
_MOST_HEIGHT = 1.0
_MOST_DISTANCE = 2.0
_BASE_RADIUS, _REACH = 0.1, 1.0
"""Metres from the base between which the work is done."""
_MOST_ROLL = 8.0
"""Degrees by which a camera that was put up level is out."""
_FROM_OPTICAL = {
    "the camera's body frame (x forward, z up), such as camera_link": np.array(
        [[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]]
    ),
    "a graphics camera frame (y up, z backward)": np.diag([1.0, -1, -1, 1]),
}


@dataclass(frozen=True)
class Table:
    """A plane in the camera's frame: a point amid what is seen of it, and its upward normal."""

    point: Array
    normal: Array


def fit_table(frame: Frame, where: Array | None = None) -> Table:
    """The largest plane in the mask `where`, by default the middle of the view."""
    if where is None:
        height, width = frame.depth.shape
        where = np.zeros((height, width), bool)
        where[height // 4 : -height // 10, width // 6 : -width // 6] = True
    points = frame.points(where)
    if len(points) < max(100, 0.1 * where.sum()):
        raise InputError(
            f"Only {len(points)} of {where.sum()} pixels have depth where the table should be. "
            "Move the camera into its working range, and cover a glossy or glass table."
        )
    random = np.random.default_rng(0)
    points = points[random.integers(len(points), size=_SAMPLES)]
    band = 0.002 + 0.004 * float(np.median(points[:, 2])) ** 2
    a, b, c = points[random.integers(_SAMPLES, size=(3, 200))]
    normals = unit(np.cross(b - a, c - a))
    near = np.abs(points @ normals.T - (a * normals).sum(1)) < band
    on = near[:, (near.sum(0) * normals.any(1)).argmax()]
    for _ in range(4):
        centre = points[on].mean(0)
        normal = np.linalg.eigh(np.cov(points[on].T))[1][:, 0]
        on = np.abs((points - centre) @ normal) < band
    if on.mean() < 0.2:
        raise InputError(
            f"No table is in view: the largest plane has {on.mean():.0%} of the depth. Aim the "
            "camera so that bare table shows round the objects."
        )
    return Table(centre, -normal * np.sign(normal @ centre))


def _tilt(pose: Array, table: Table) -> float:
    return float(np.degrees(np.arccos(np.clip(pose[2, :3] @ table.normal, -1, 1))))


def _fault(pose: Array, table: Table) -> str | None:
    x, y, z = transformed(pose, table.point)
    if _tilt(pose, table) > _MOST_TILT:
        return f"tilts the table by {_tilt(pose, table):.0f} degrees"
    if abs(z) > _MOST_HEIGHT or np.hypot(x, y) > _MOST_DISTANCE:
        return f"puts the table at ({x:.2f}, {y:.2f}, {z:.2f}) m, out of any arm's reach"
    return None


def _convention(given: Array, fits: Callable[[Array], bool]) -> str | None:
    """The common mistake which, once undone, gives a pose that fits."""
    inverse = np.linalg.inv(given)
    invert = (
        "It is inverted: give the camera's pose in the base frame, not the base's in the camera's."
    )
    guesses = [(inverse, invert)]
    for name, turn in _FROM_OPTICAL.items():
        optical = (
            f"It is for {name}: calibrate the colour camera's optical frame (x right, y down, "
            "z forward)."
        )
        guesses += [(given @ turn, optical), (inverse @ turn, f"{invert} {optical}")]
    return next((cause for pose, cause in guesses if fits(pose)), None)


def check_calibration(base_from_camera: Array, table: Table) -> float:
    """The table's height in the base frame. Raises `InputError` if the two disagree."""
    inverse = np.linalg.inv(base_from_camera)
    x, _, z = transformed(base_from_camera, table.point)
    fault = _fault(base_from_camera, table)
    # A half turn is its own inverse, so an overhead camera sees a level table either way.
    if not fault and not _fault(inverse, table):
        other_x, _, other_z = transformed(inverse, table.point)
        if x < 0 < other_x or abs(z) > abs(other_z) + 0.2:
            fault = f"puts the table at x = {x:.2f} m and z = {z:.2f} m"
    if not fault:
        return float(z)
    cause = _convention(base_from_camera, lambda pose: not _fault(pose, table))
    moved = "Calibrate again if the camera has moved, and check the depth's unit."
    raise InputError(f"The calibration {fault}. {cause or moved}")


def _aim(pose: Array, lens: Intrinsics, table_z: float) -> Array | None:
    """The x and y amid the part of the table that the lower two thirds of the view would show."""
    rays, height = lens.resized(16, 16).rays.reshape(-1, 3) @ pose[:3, :3].T, pose[2, 3] - table_z
    down = rays[(rays[:, 2] < -0.05) & (rays[:, 2] <= np.quantile(rays[:, 2], 2 / 3))]
    if height < 0.05 or len(down) < 0.1 * len(rays):
        return None
    return np.asarray(np.median(pose[:2, 3] - down[:, :2] * height / down[:, 2:], axis=0))


def check_calibration_without_depth(
    base_from_camera: Array, lens: Intrinsics, table_z: float
) -> None:
    """Raises `InputError` if the camera would not see the work, or another convention fits better.

    No table is measured, so this knows only how cameras are put up: level, and aimed at the table
    in front of the arm. One that is odd in just one of these ways is believed.
    """

    def oddities(pose: Array) -> int:
        if (aim := _aim(pose, lens, table_z)) is None or np.hypot(*aim) > _MOST_DISTANCE:
            return 3
        rolled = np.abs(pose[2, :2]).min() > np.sin(np.radians(_MOST_ROLL))
        return sum(map(bool, (rolled, aim[0] < _BASE_RADIUS, np.hypot(*aim) > _REACH)))

    odd = oddities(base_from_camera)
    cause = _convention(base_from_camera, lambda pose: not oddities(pose))
    aim = _aim(base_from_camera, lens, table_z)
    if aim is None or np.hypot(*aim) > _MOST_DISTANCE or (odd > 1 and cause):
        fault = (
            "does not let the camera look down on a table"
            if aim is None
            else f"aims the camera at ({aim[0]:.2f}, {aim[1]:.2f}) m on the table"
        )
        raise InputError(
            f"The calibration {fault} at z = {table_z:g}. "
            + (cause or "Check that height, and give the optical frame's pose in the base frame.")
        )

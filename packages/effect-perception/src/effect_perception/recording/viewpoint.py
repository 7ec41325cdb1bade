"""What the user and the depth say of the camera, and the camera that the fit ends with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from effect_perception.camera import (
    Frame,
    Image,
    Intrinsics,
    Table,
    check_calibration,
    check_calibration_without_depth,
    transformed,
)
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.poses import unit
from effect_perception.recording.events import Move
from effect_perception.recording.evidence.lines import Belief, camera_axes, vanishing_belief
from effect_perception.recording.evidence.sightings import Evidence, Sighting
from effect_perception.recording.fit.bodies import hand_scale
from effect_perception.recording.fit.optics import CAMERA, SCALE, Optics
from effect_perception.shapes.cloud import thinned

__all__ = ["Camera", "Viewpoint", "optics_of"]


@dataclass(frozen=True)
class Camera:
    """What is known of the camera in the first frame. The fit estimates the rest."""

    pose: Array | None = None
    """The 4x4 `base_from_camera`."""
    intrinsics: Intrinsics | None = None
    table_z: float | None = None
    """The table's height in the base frame."""
    table: Table | None = None
    """The table in the camera's frame, in place of `table_z`."""

    def check(self, first: Image) -> None:
        """Raises `InputError` for what can be seen to be wrong before any model is loaded."""
        if self.table_z is not None and self.pose is None:
            raise InputError(
                "--table-z is a height in the robot's base frame, so it needs --calibration."
            )
        if self.pose is not None and self.table_z is not None and not isinstance(first, Frame):
            height, width = first.color.shape[:2]
            lens = self.intrinsics or Intrinsics.from_fov(width, height, 50)
            check_calibration_without_depth(self.pose, lens, self.table_z)
        if isinstance(first, Frame) and first.depth.any():
            distance = float(np.quantile(first.depth[first.depth > 0], 0.25))
            if not 0.1 < distance < 3.5:
                raise InputError(
                    f"The scene is {distance:.2f} m away, which is no table top. Check the depth's "
                    "unit (--depth-unit is 0.001 for millimetres, 0.0001 for a D405)."
                )


@dataclass(frozen=True)
class Viewpoint:
    """`pose` takes the first frame's points into the program's frame."""

    lens: Intrinsics
    pose: Array
    table_z: float
    frame: Literal["base", "table"]

    @property
    def eye(self) -> Array:
        return self.pose[:3, 3]

    @cached_property
    def inverse(self) -> Array:
        return np.asarray(np.linalg.inv(self.pose))

    def project(self, points: Array) -> Array:
        return self.lens.project(transformed(self.inverse, points))


def _seen_table(frame: Frame, seen: Sighting, up: Array | None) -> Table:
    """The plane that best holds the entity up: large, near, under it and about level."""
    distance = float(np.median(seen.cloud[:, 2]))
    random, centre = np.random.default_rng(0), np.median(seen.cloud, axis=0)
    points = thinned(frame.points(~seen.patch.mask(frame.depth.shape)), 40_000)
    reach = 0.15 + np.ptp(seen.cloud, axis=0).max()
    near = 1 / (1 + (np.linalg.norm(points - centre, axis=1) / reach) ** 4)
    points = points[random.choice(len(points), 3000, p=near / near.sum())]
    band = 0.002 + 0.004 * distance**2
    a, b, c = points[random.integers(len(points), size=(3, 600))]
    normals = unit(np.cross(b - a, c - a))
    normals *= -np.sign((normals * a).sum(1, keepdims=True))
    on = np.abs(points @ normals.T - (a * normals).sum(1)) < band
    if up is None:
        # A camera is seldom rolled far or upside down, unless it looks straight down.
        lean = np.hypot(normals[:, 0], (normals[:, 1] - 0.1).clip(0)) / 0.3
    else:
        lean = np.linalg.norm(normals - up, axis=1) / 0.15
    lowest = np.quantile(seen.cloud @ normals.T, 0.05, axis=0) - (a * normals).sum(1)
    chance = (0.1 + np.exp(-(lean**2) / 2)) * np.where(lowest > -0.02, 1, 0.1) * normals.any(1)
    chosen = on[:, (on.sum(0) * chance).argmax()]
    for _ in range(4):
        middle = points[chosen].mean(0)
        normal = np.linalg.eigh(np.cov(points[chosen].T))[1][:, 0]
        chosen = np.abs((points - middle) @ normal) < band
    return Table(middle, -normal * np.sign(normal @ middle))


def _pitch_and_roll(up: Array) -> Array:
    return np.array([np.arcsin(-up[2]), np.arctan2(-up[0], -up[1])])


def optics_of(evidence: Evidence, camera: Camera, moves: Sequence[Move]) -> Optics:
    first, seen = evidence.first, evidence.keys[0].seen[moves[0].entity]
    (height, width), table = first.color.shape[:2], camera.table
    lens = camera.intrinsics and camera.intrinsics.resized(width, height)
    up = None if camera.pose is None else camera.pose[2, :3]
    if isinstance(first, Frame):
        lens, table = first.intrinsics, _seen_table(first, seen, up)
    above = None if table is None else float(-table.point @ table.normal)
    if camera.pose is not None and table is not None:
        above = camera.pose[2, 3] - check_calibration(camera.pose, table)
    elif camera.pose is not None and camera.table_z is not None:
        above = camera.pose[2, 3] - camera.table_z
    up = table.normal if up is None and table is not None else up

    centre = np.array([lens.cx, lens.cy] if lens else [(width - 1) / 2, (height - 1) / 2])
    if lens and up is not None:
        belief = Belief(np.append(np.log(lens.fx), _pitch_and_roll(up)), 1e-8 * np.eye(3))
    else:
        belief = vanishing_belief(first.color, centre, lens.fx if lens else None)
        known = np.array([lens is not None, up is not None, up is not None])
        given = np.append(belief.mean[0], belief.mean[1:] if up is None else _pitch_and_roll(up))
        belief = Belief(given, belief.covariance * np.outer(~known, ~known) + np.diag(1e-8 * known))
    free = (CAMERA,) * (lens is None or up is None) + (SCALE,) * (above is None)
    focal = float(np.exp(belief.mean[0]))
    lens = lens or Intrinsics(width, height, focal, focal, *centre)
    foot = np.array([seen.centre[0], seen.body.pixels[:, 1].max() - 0.2 * seen.size])
    ray = lens.deproject(foot)
    down = -(camera_axes(*belief.mean[1:]) @ ray)[2]
    if above is not None and above < 0.02:
        raise InputError(
            "The camera is not above the table. Film from higher up, or give --no-depth."
        )
    if above is not None and down < 0.2:
        ray = ray + camera_axes(*belief.mean[1:])[2] * (down - 0.2)
        ray /= ray[2]
        down = -(camera_axes(*belief.mean[1:]) @ ray)[2]
    by_hand = hand_scale(evidence.keys, moves[0]) or seen.size / 0.08
    return Optics(lens, ray[:2] * focal, focal * down / above if above else by_hand, belief, free)

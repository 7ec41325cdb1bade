"""Where a fixed camera stands, from views of a board that the hand holds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from effect_perception.camera import Intrinsics, transformed
from scipy.optimize import least_squares

from pewam_control.franka.library import optional
from pewam_control.geometry import Array, from_rotvec, norm, to_rotvec
from pewam_control.outputs import write_atomically
from pewam_control.protocols import SetupError

__all__ = ["FEWEST_VIEWS", "HandEye", "View", "pose", "solve_hand_eye"]

FEWEST_VIEWS = 8
_LEAST_SPREAD = 0.08
_WORST_RESIDUAL = 0.003


class View(NamedTuple):
    base_from_hand: Array
    corners: Array
    """(n, 3) on the board."""
    pixels: Array


@dataclass(frozen=True)
class HandEye:
    base_from_camera: Array
    views: int
    residual_px: float
    """The root mean square distance from each seen corner to where the fit puts it."""
    residual_m: float
    """The same, in metres at the board."""
    board_scale: float
    """The print's size over the intended one. It is fitted, so a scaled print does no harm."""

    def to_dict(self) -> dict[str, object]:
        return vars(self) | {"base_from_camera": self.base_from_camera.round(7).tolist()}

    def save(self, path: Path) -> None:
        document = {"format": "pewam-hand-eye", "version": 1, **self.to_dict()}
        write_atomically(path, json.dumps(document, indent=2) + "\n")


def pose(rotation: Array, position: Array) -> Array:
    return np.block([[rotation, np.reshape(position, (3, 1))], [np.eye(4)[3]]])


def _unpack(numbers: Array) -> Array:
    return pose(from_rotvec(numbers[:3]), numbers[3:6])


def _first_guess(views: Sequence[View], lens: Intrinsics) -> list[Array]:
    """The base in the camera's frame, and the board in the hand's, in closed form."""
    cv2, boards = optional("cv2"), []
    for view in views:
        rays = np.ascontiguousarray(lens.deproject(view.pixels)[:, :2])
        _, turn, shift = cv2.solvePnP(view.corners, rays, np.eye(3), None, flags=cv2.SOLVEPNP_IPPE)
        boards.append(_unpack(np.append(turn, shift)))
    bases = np.linalg.inv([view.base_from_hand for view in views])
    parts = [[p[:3, k].copy() for p in poses] for poses in (bases, boards) for k in (slice(3), 3)]
    camera = pose(*cv2.calibrateHandEye(*parts, method=cv2.CALIB_HAND_EYE_PARK))
    return [np.linalg.inv(camera), bases[0] @ camera @ boards[0]]


def solve_hand_eye(views: Sequence[View], lens: Intrinsics) -> HandEye:
    """Raises `SetupError` if the views do not fix the camera's pose, or do not agree."""
    if len(views) < FEWEST_VIEWS:
        raise SetupError(f"there are {len(views)} views of the board; take {FEWEST_VIEWS} or more")
    rotations = np.array([view.base_from_hand[:3, :3] for view in views])
    spread = np.linalg.eigvalsh(np.cov(to_rotvec(rotations @ rotations[0].T).T))[1]
    if spread < _LEAST_SPREAD**2:
        raise SetupError(
            "the hand turned about one axis at most, which leaves the camera's place open: "
            "tilt the board by 20 degrees or more in different directions"
        )
    pixels = np.concatenate([view.pixels for view in views])

    def seen(numbers: Array) -> Array:
        base, board, scale = _unpack(numbers), _unpack(numbers[6:]), numbers[12]
        return np.concatenate(
            [transformed(base @ v.base_from_hand @ board, scale * v.corners) for v in views]
        )

    disagree = "Hold the board so that it cannot slip or bend, keep the camera still, and try again"
    guess = [np.append(to_rotvec(p[:3, :3]), p[:3, 3]) for p in _first_guess(views, lens)]
    if not np.isfinite(guess).all():
        raise SetupError(f"the views fit no camera pose. {disagree}")

    def residuals(numbers: Array) -> Array:
        return np.ravel(lens.project(seen(numbers)) - pixels)

    fit = least_squares(
        residuals,
        np.append(guess, 1.0),
        loss="soft_l1",
        max_nfev=100,
    )
    misses = norm(fit.fun.reshape(-1, 2))
    metres = float(np.sqrt(np.mean((misses * seen(fit.x)[:, 2] / lens.fx) ** 2)))
    if metres > _WORST_RESIDUAL:
        raise SetupError(
            f"the views disagree by {1000 * metres:.1f} mm, over the {1000 * _WORST_RESIDUAL:g} mm "
            f"allowed. {disagree}"
        )
    in_pixels = float(np.sqrt(np.mean(misses**2)))
    return HandEye(np.linalg.inv(_unpack(fit.x)), len(views), in_pixels, metres, float(fit.x[12]))

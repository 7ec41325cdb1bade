"""Rigid poses of a box: one, or a sequence."""

from dataclasses import dataclass

import numpy as np
from effect_spec import Keypoints
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array

__all__ = ["UP", "Poses", "as_points", "swing", "unit"]

UP: Array = np.array([0.0, 0.0, 1.0])
_CORNERS: Array = 2.0 * np.indices((2, 2, 2)).reshape(3, 8).T - 1


def unit(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector, axis=-1, keepdims=True) + 1e-12))


def swing(start: Array, end: Array) -> Array:
    """The least rotation, as a matrix, that takes one direction to another."""
    return np.asarray(Rotation.align_vectors(end, start)[0].as_matrix())


def as_points(points: Array) -> Keypoints:
    """Plain tuples, to a hundredth of a millimetre."""
    return tuple(map(tuple, (np.round(points, 5) + 0.0).tolist()))


@dataclass(frozen=True)
class Poses:
    """Centres (..., 3) and rotation matrices (..., 3, 3) of a box with these half sizes."""

    centre: Array
    axes: Array
    half: Array

    @classmethod
    def fit(cls, keypoints: Array | Keypoints) -> "Poses":
        """The rigid box nearest to (..., 8, 3) keypoints, which may be noisy."""
        points = np.asarray(keypoints, dtype=float)
        edges = points.swapaxes(-1, -2) @ _CORNERS / 8
        half = np.median(np.linalg.norm(edges, axis=-2).reshape(-1, 3), axis=0)
        u, _, vt = np.linalg.svd(edges * half)
        u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
        return cls(points.mean(-2), u @ vt, half)

    def __getitem__(self, index: int | slice | Array | list[int]) -> "Poses":
        return Poses(self.centre[index], self.axes[index], self.half)

    def __len__(self) -> int:
        return len(self.centre)

    @property
    def reach(self) -> Array:
        """How far the box extends above and below its centre."""
        return np.asarray(np.abs(self.axes[..., 2, :]) @ self.half)

    def keypoints(self) -> Array:
        return np.asarray(
            self.centre[..., None, :] + _CORNERS * self.half @ self.axes.swapaxes(-1, -2)
        )

    def to_own(self, point: Array) -> Array:
        return np.asarray(np.einsum("...ji,...j->...i", self.axes, point - self.centre))

    def from_own(self, point: Array) -> Array:
        return np.asarray(self.centre + np.einsum("...ij,...j->...i", self.axes, point))

    def gap(self, points: Array) -> float:
        """About how far the nearest of these points is from one box; negative inside it."""
        return float((np.abs(self.to_own(points)) - self.half).max(-1).min())

    def moved(self, turn: Array, about: Array, shift: Array) -> "Poses":
        """Turned by a rotation matrix about a point, then shifted."""
        centre = about + np.einsum("...ij,...j->...i", turn, self.centre - about) + shift
        return Poses(centre, turn @ self.axes, self.half)

    def turn_to(self, other: "Poses") -> Array:
        """The rotation vector that takes these axes to the other's."""
        return np.asarray(Rotation.from_matrix(other.axes @ self.axes.swapaxes(-1, -2)).as_rotvec())

    def yaw_to(self, other: "Poses") -> Array:
        """The part of that rotation that is about the vertical, as a matrix."""
        turn = other.axes @ self.axes.swapaxes(-1, -2)
        yaw = np.arctan2(turn[..., 1, 0] - turn[..., 0, 1], turn[..., 0, 0] + turn[..., 1, 1])
        return np.asarray(Rotation.from_rotvec(np.multiply.outer(yaw, UP)).as_matrix())

    def distance(self, other: "Poses", *, symmetric: bool = False) -> Array:
        """The farthest that a corner is from its place in the other, ignoring spin if symmetric."""
        if not symmetric:
            return np.asarray(np.linalg.norm(self.keypoints() - other.keypoints(), axis=-1).max(-1))
        tilt = np.linalg.norm(self.axes[..., 2] - other.axes[..., 2], axis=-1)
        shift = np.linalg.norm(self.centre - other.centre, axis=-1)
        return np.asarray(shift + tilt * self.half.max())

"""Images, and the lens that relates their pixels to rays.

The camera's frame is optical: x right, y down, z forward. Pixel (0, 0) is the middle of the top
left pixel.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from effect_perception.demonstration import Array

__all__ = ["Frame", "Image", "Intrinsics", "transformed"]

_RADII = np.tan(np.linspace(0, np.radians(85), 8192))
_LEAST_SLOPE = 0.1


def transformed(pose: Array, points: Array) -> Array:
    """Points (..., 3) taken through a 4x4."""
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole in pixels, with OpenCV's distortion k1, k2, p1, p2, k3 and, if given, k4, k5, k6.

    Far enough from the centre, such a polynomial folds back on itself. From there on the lens is
    continued as a pinhole, so every pixel has one ray and nothing out of view projects into it.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.0)

    @classmethod
    def from_fov(cls, width: int, height: int, vertical_degrees: float) -> "Intrinsics":
        focal = float(height / 2 / np.tan(np.radians(vertical_degrees) / 2))
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    def resized(self, width: int, height: int) -> "Intrinsics":
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(
            self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy
        )

    def _gain(self, r2: Array) -> Array:
        k1, k2, _, _, k3, k4, k5, k6 = (*self.distortion, 0, 0, 0)[:8]
        gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        return np.asarray(gain / (1 + r2 * (k4 + r2 * (k5 + r2 * k6))) if k4 or k5 or k6 else gain)

    @cached_property
    def _radii(self) -> tuple[Array, Array]:
        """Radii at z = 1 up to the fold, and what the radial distortion makes of them."""
        bent = _RADII * self._gain(_RADII**2)
        rising = np.diff(bent) > _LEAST_SLOPE * np.diff(_RADII)
        count = max(2, int(np.append(rising, False).argmin()))
        return _RADII[:count], bent[:count]

    def _tangential(self, plane: Array) -> Array:
        p1, p2 = self.distortion[2:4]
        x, y = plane[..., 0], plane[..., 1]
        r2 = x * x + y * y
        dx, dy = 2 * p1 * x * y + p2 * (r2 + 2 * x * x), 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
        beyond = np.maximum(np.sqrt(r2) / self._radii[0][-1], 1)
        return np.stack([dx / beyond, dy / beyond], axis=-1)

    def _distorted(self, plane: Array) -> Array:
        r2 = np.minimum((plane * plane).sum(-1, keepdims=True), self._radii[0][-1] ** 2)
        return np.asarray(plane * self._gain(r2) + self._tangential(plane))

    def _undistorted(self, seen: Array) -> Array:
        true, bent = self._radii
        shrink, plane = 1 / self._gain(true**2), np.zeros_like(seen)
        for _ in range(5 if any(self.distortion[2:4]) else 1):
            radial = seen - self._tangential(plane)
            radius = np.hypot(radial[..., :1], radial[..., 1:])
            plane = radial * np.interp(radius, bent, shrink)
        return plane

    def beyond_fold(self, pixels: Array) -> Array:
        """Whether pixels (..., 2) lie where the distortion coefficients say nothing."""
        seen = (pixels - np.array([self.cx, self.cy])) / (self.fx, self.fy)
        return np.asarray(np.linalg.norm(seen, axis=-1) > self._radii[1][-1])

    def project(self, points: Array) -> Array:
        """Camera-frame points (..., 3) to pixels (..., 2) as x, y."""
        plane = points[..., :2] / np.maximum(points[..., 2:], 1e-6)
        if any(self.distortion):
            plane = self._distorted(plane)
        return np.asarray(plane * (self.fx, self.fy) + (self.cx, self.cy))

    def deproject(self, pixels: Array, depth: Array | float = 1.0) -> Array:
        """Pixels (..., 2) with their z to camera-frame points (..., 3)."""
        plane = (np.asarray(pixels) - (self.cx, self.cy)) / (self.fx, self.fy)
        if any(self.distortion):
            plane = self._undistorted(plane)
        rays = np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)
        return np.asarray(rays * np.asarray(depth)[..., None])

    @cached_property
    def rays(self) -> Array:
        """Each pixel's point at z = 1, shape (height, width, 3)."""
        pixels = np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=-1)
        return self.deproject(pixels).astype(np.float32)


@dataclass(frozen=True)
class Image:
    """RGB bytes (height, width, 3), and when they were taken in seconds."""

    color: Array
    time: float


@dataclass(frozen=True)
class Frame(Image):
    """An image with depth registered to it: z in metres, float32, 0 where there is none."""

    depth: Array
    intrinsics: Intrinsics

    def points(self, mask: Array | None = None) -> Array:
        """The camera-frame points (n, 3) of the pixels that have depth and are in the mask."""
        chosen = self.depth > 0 if mask is None else mask & (self.depth > 0)
        return np.asarray(self.intrinsics.rays[chosen] * self.depth[chosen, None], dtype=float)

"""Reads a camera's intrinsics from a file."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from effect_perception.camera import Intrinsics
from effect_perception.camera.documents import numbers, read_document
from effect_perception.demonstration import Array
from effect_perception.errors import InputError

__all__ = ["first_of", "load_intrinsics"]

_DISTORTION: tuple[str, ...] = ("distortion", "coeffs", "distortion_coefficients", "D", "d")
_DISTORTION += ("dist", "dist_coeff", "dist_coeffs", "distCoeffs")


def first_of(document: Any, *keys: str) -> Any:
    """The value of the first of these keys that the document has."""
    known = document if isinstance(document, dict) else {}
    return next((known[key] for key in keys if key in known), None)


def _pinhole(document: Any) -> Array:
    if first_of(document, "fx") is not None:
        keys = (("fx",), ("fy",), ("cx", "ppx"), ("cy", "ppy"))
        return numbers([first_of(document, *names) for names in keys])
    named = first_of(document, "K", "k", "camera_matrix", "intrinsic_matrix")
    matrix = numbers(document if named is None else named)
    if len(matrix) != 9:
        return np.empty(0)
    # Open3D lists it column by column.
    return np.asarray(matrix[[0, 4, 2, 5] if matrix[2] else [0, 4, 6, 7]])


def _distortion(document: Any) -> Array:
    if (listed := first_of(document, *_DISTORTION)) is not None:
        return numbers(listed)
    names = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
    return numbers([first_of(document, name) or 0 for name in names])


def load_intrinsics(path: str | PathLike[str], width: int, height: int) -> Intrinsics:
    """The lens of images of this size: a 3x3 matrix, or fx, fy, cx and cy by name."""
    document = read_document(Path(path))
    pinhole = _pinhole(document)
    if len(pinhole) != 4 or pinhole[:2].min() < 0.1 * width:
        raise InputError(
            f"{path} holds no intrinsics in pixels. Give a 3x3 camera matrix, or JSON such as "
            '{"fx": 600, "fy": 600, "cx": 320, "cy": 240}.'
        )
    bend = _distortion(document)
    model = str(first_of(document, "distortion_model", "camera_model", "model")).lower()
    if len(bend) < 4 or bend[5:].any() or any(kind in model for kind in ("equidistant", "fisheye")):
        raise InputError(
            f"The distortion in {path} is not OpenCV's k1, k2, p1, p2, k3. Undistort the images "
            "first, and leave it out."
        )
    size = numbers([first_of(document, side, f"image_{side}") for side in ("width", "height")])
    stated = tuple(map(int, size)) or (width, height)
    centred = (np.abs(pinhole[2:] / np.maximum(stated, 1) - 0.5) < 0.23).all()
    if not centred or abs(stated[0] * height / (stated[1] * width) - 1) > 0.01:
        raise InputError(
            f"The intrinsics in {path}, centred on ({pinhole[2]:.0f}, {pinhole[3]:.0f}), are not "
            f"for a {width}x{height} image. Give those of this size and orientation."
        )
    fx, fy, cx, cy = pinhole.tolist()
    lens = Intrinsics(stated[0], stated[1], fx, fy, cx, cy, tuple(np.append(bend, 0)[:5].tolist()))
    return lens if stated == (width, height) else lens.resized(width, height)

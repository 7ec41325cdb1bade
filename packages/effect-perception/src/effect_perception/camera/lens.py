"""Makes a lens for a picture from the numbers that were given, if they can be that picture's."""

import re
from collections.abc import Iterable

import numpy as np

from effect_perception.camera.frame import Intrinsics
from effect_perception.demonstration import Array

__all__ = ["lens_for"]

_FISHEYE = re.compile(r"fisheye|equi|kannala|kb4|f.?theta|omni|eucm|sphere|^(ds|mei|fov)$")
_BROWN = re.compile(r"radtan|plumb|rational|brown|opencv|radial")
_PINHOLE = re.compile(r"pinhole|perspective|none|rectified|^$")
_CENTRED = 0.07
"""The share of a picture's side by which an uncropped lens is off its middle, at most."""
_MOST_FOLDED = 0.05
_SIZES = np.array(
    [
        *[(256, 192), (320, 240), (424, 240), (640, 360), (640, 400), (640, 480), (800, 600)],
        *[(848, 480), (960, 540), (960, 720), (1024, 768), (1280, 720), (1280, 800), (1280, 960)],
        *[(1280, 1024), (1440, 1080), (1600, 1200), (1920, 1080), (1920, 1200), (1920, 1440)],
        *[(2048, 1536), (2208, 1242), (2560, 1440), (3840, 2160), (4032, 3024)],
    ]
)
"""What cameras commonly give."""


def _coefficients(bend: Array, models: Iterable[object]) -> tuple[float, ...]:
    names = [str(model or "").strip().lower() for model in models]
    undistort = "Undistort the pictures first, and give the intrinsics of the result"
    if fisheye := next(filter(_FISHEYE.search, names), None):
        raise ValueError(f"their model is {fisheye!r}, and no fisheye is read. {undistort}")
    if not bend.any():
        return (0.0,) * 5
    if odd := [name for name in names if not _BROWN.search(name) and not _PINHOLE.search(name)]:
        raise ValueError(
            f"their model is {odd[0]!r}. If the coefficients are OpenCV's k1, k2, p1, p2, k3, call "
            f"it plumb_bob. If not: {undistort.lower()}"
        )
    if len(bend) == 4 and not any(map(_BROWN.search, names)):
        raise ValueError(
            "four distortion coefficients with no model are what a fisheye calibration gives. "
            f"{undistort}. If they are k1, k2, p1, p2, add a fifth, 0"
        )
    if bend[8:].any():
        raise ValueError(f"they have thin-prism or tilt coefficients. {undistort}")
    return tuple(np.append(bend, 0)[: 8 if bend[5:].any() else 5].tolist())


def _check_unstated_size(size: tuple[int, int], centre: Array) -> None:
    """A lens that is off the middle is a crop's, unless it is in the middle of another picture."""
    others = np.concatenate([_SIZES, _SIZES[:, ::-1], np.outer([0.25, 0.5, 2, 4], size)])
    others = np.concatenate([others, [size[::-1]]])
    off = np.abs((centre + 0.5) / others - 0.5).max(1)
    own = np.abs((centre + 0.5) / size - 0.5).max()
    if own > 0.23 or (own > _CENTRED and off.min() < 0.03):
        width, height = others[off.argmin()]
        likely = f" but likely for {width:.0f}x{height:.0f}" if off.min() < 0.03 else ""
        raise ValueError(
            f"centred on ({centre[0]:.0f}, {centre[1]:.0f}), they are not for a "
            f"{size[0]}x{size[1]} picture{likely}. Give those of this size and orientation, or a "
            "lens file that has the width and height which they were made for"
        )


def lens_for(
    size: tuple[int, int],
    pinhole: Array,
    made_for: tuple[int, int] | None = None,
    distortion: Array | None = None,
    models: Iterable[object] = (),
) -> Intrinsics:
    """The lens of pictures of `size`. Raises `ValueError` with the cause and the fix.

    Args:
        pinhole: fx, fy, cx and cy.
        made_for: the width and height at which they were calibrated, if that is known.
        models: the names that were given to the lens's model and to its distortion's.
    """
    width, height = made_for or size
    if pinhole[:2].min() < 0.1 * width:
        raise ValueError(f"a focal length of {pinhole[:2].min():g} is not in pixels. Convert it")
    bend = _coefficients(np.empty(0) if distortion is None else distortion, models)
    if made_for is None:
        _check_unstated_size(size, pinhole[2:])
    elif abs(width * size[1] / (height * size[0]) - 1) > 0.01:
        raise ValueError(
            f"made for {width}x{height}, they are not for a {size[0]}x{size[1]} picture, which has "
            "another shape. Give those of this size and orientation"
        )
    elif np.abs(pinhole[2:] / made_for - 0.5).max() > 0.23:
        raise ValueError(
            f"centred on ({pinhole[2]:.0f}, {pinhole[3]:.0f}), they are not for the "
            f"{width}x{height} picture that they name. Correct its width and height"
        )
    fx, fy, cx, cy = pinhole.tolist()
    lens = Intrinsics(width, height, fx, fy, cx, cy, bend)
    grid = np.stack(np.meshgrid(np.linspace(0, width, 64), np.linspace(0, height, 64)), axis=-1)
    if (folded := lens.beyond_fold(grid).mean()) > _MOST_FOLDED:
        raise ValueError(
            f"their distortion folds back on itself, and gives no ray for the outer {folded:.0%} "
            "of the picture. Calibrate again with the board in the corners, and with the "
            "rational model if the lens is wide"
        )
    return lens if (width, height) == size else lens.resized(*size)

"""The printed ChArUco board, and finding it in an image."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pewam_control.franka.library import optional
from pewam_control.geometry import Array
from pewam_control.outputs import check_output, replacing

__all__ = ["PIXELS_PER_METRE", "SIZE", "board_image", "find_board", "write_board"]

_SQUARES, _SQUARE = (5, 7), 0.03
SIZE = (_SQUARES[0] * _SQUARE, _SQUARES[1] * _SQUARE)
PIXELS_PER_METRE = 10_000
_FEWEST_CORNERS = 10


@cache
def _detector() -> Any:
    aruco = optional("cv2").aruco
    markers = aruco.getPredefinedDictionary(aruco.DICT_4X4_50)
    return aruco.CharucoDetector(aruco.CharucoBoard(_SQUARES, _SQUARE, 0.75 * _SQUARE, markers))


def board_image() -> Array:
    """Grey bytes, with no margin. The board's x runs right and its y down, from the top left."""
    size = tuple(round(side * PIXELS_PER_METRE) for side in SIZE)
    return np.asarray(_detector().getBoard().generateImage(size))


def write_board(path: Path) -> None:
    """A page that fits both A4 and US Letter."""
    from PIL import Image

    check_output(path, ".pdf", ".png")
    page = Image.fromarray(np.pad(board_image(), 250, constant_values=255) > 127)
    with replacing(path) as partial:
        page.save(partial, dpi=[0.0254 * PIXELS_PER_METRE] * 2)


def find_board(color: Array) -> tuple[Array, Array] | None:
    """The visible corners, on the board (n, 3) and in pixels (n, 2); None if too few show."""
    pixels, ids, _, _ = _detector().detectBoard(np.ascontiguousarray(color[..., ::-1]))
    if ids is None or len(ids) < _FEWEST_CORNERS:
        return None
    corners = np.asarray(_detector().getBoard().getChessboardCorners(), dtype=float)
    return corners[ids.ravel()], pixels.reshape(-1, 2).astype(float)

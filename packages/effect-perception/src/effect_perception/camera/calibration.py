"""Reads where the camera stands in the robot's base frame."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from effect_perception.camera.documents import numbers, read_document
from effect_perception.demonstration import Array
from effect_perception.errors import InputError

__all__ = ["load_calibration"]

_FARTHEST = 10.0


def _handeye(document: dict[str, Any]) -> Array:
    """easy_handeye2 nests a translation and a rotation; easy_handeye names them x to qw."""
    parameters = document.get("parameters", document)
    if parameters.get("calibration_type") == "eye_in_hand" or parameters.get("eye_on_hand"):
        raise ValueError(
            "it is for a camera on the hand. Fix the camera and calibrate it as eye_on_base"
        )
    if "transform" in document:
        shift, turn = document["transform"]["translation"], document["transform"]["rotation"]
        pose = numbers([*(shift[key] for key in "xyz"), *(turn[key] for key in "xyzw")])
    else:
        pose = numbers([document["transformation"][key] for key in "x y z qx qy qz qw".split()])  # noqa: SIM905
    if len(pose) != 7 or abs(np.linalg.norm(pose[3:]) - 1) > 0.02:
        raise ValueError("it needs three numbers and a unit quaternion. Calibrate again")
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return matrix


def _matrix(document: Any) -> Array:
    candidates = [document]
    if isinstance(document, dict) and "data" not in document:
        for key in ("transform", "transformation"):
            if isinstance(document.get(key), dict) and "data" not in document[key]:
                return _handeye(document)
        candidates = list(document.values())
    found = [flat.reshape(4, 4) for flat in map(numbers, candidates) if len(flat) == 16]
    if not found and isinstance(document, np.ndarray) and document.dtype.kind in "fiu":
        finite = int(np.isfinite(document).sum())
        raise ValueError(f"it holds {finite} finite numbers. Give a 4x4, with 0 0 0 1 below")
    if len(found) != 1:
        raise ValueError(
            f"it holds {len(found)} matrices of 4x4 finite numbers. Give exactly one, or an "
            "easy_handeye2 file"
        )
    return found[0]


def _rigid(matrix: Array) -> Array:
    if not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-4):
        if np.allclose(matrix[:, 3], (0, 0, 0, 1), atol=1e-4):
            raise ValueError("it is transposed. Put the translation in the last column")
        raise ValueError(f"its last row is {matrix[3].tolist()}. It must be 0 0 0 1")
    turn, distance = matrix[:3, :3], np.linalg.norm(matrix[:3, 3])
    if not np.allclose(turn @ turn.T, np.eye(3), atol=0.02) or np.linalg.det(turn) < 0:
        raise ValueError("its top left 3x3 is scaled, sheared or mirrored. It must be a rotation")
    if distance > _FARTHEST:
        raise ValueError(
            f"it puts the camera {distance:.0f} m from the base, so its translation is in "
            "millimetres or centimetres. Convert it to metres"
        )
    matrix[:3, :3] = Rotation.from_matrix(turn).as_matrix()
    return matrix


def load_calibration(path: str | PathLike[str]) -> Array:
    """The 4x4 `base_from_camera`, in metres. Pass it to `check_calibration` before trusting it."""
    document = read_document(Path(path))
    try:
        return _rigid(_matrix(document))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is no complete easy_handeye2 file ({error} is missing or misplaced). "
            "Save the calibration again."
        ) from error
    except ValueError as error:
        raise InputError(f"Cannot use the calibration {path}: {error}.") from error

"""Reads where the camera stands in the robot's base frame."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from effect_perception.camera.documents import numbers, read_document, sections, spoilt, words
from effect_perception.camera.launch import is_launch_file, read_launch_file
from effect_perception.demonstration import Array
from effect_perception.errors import InputError

__all__ = ["load_calibration"]

_FARTHEST = 10.0
_SHIFTS = {"t", "tvec", "trans", "translation", "pos", "position", "xyz"}
_TURNS = {"r", "rvec", "rotvec", "rot", "rotation", "q", "quat", "quaternion", "orientation", "rpy"}
_HANDS = {"wrist", "hand", "gripper", "flange", "ee", "eef", "tcp", "tool0", "link7", "link8"}
_DROID_CAMERA = re.compile(r"\d+_(left|right)")


def _named(value: Any, names: str) -> Array:
    """The numbers under these keys; empty unless all are there."""
    known = (
        {str(key).lower(): item for key, item in value.items()} if isinstance(value, dict) else {}
    )
    return numbers([known.get(name) for name in names.split()])


def _quaternion(xyzw: Array) -> Array:
    if abs(np.linalg.norm(xyzw) - 1) > 0.02:
        raise ValueError(f"its quaternion has length {np.linalg.norm(xyzw):.2f}. Calibrate again")
    return Rotation.from_quat(xyzw).as_matrix()


def _rotation(key: str, value: Any) -> Array | None:
    """A 3x3. Three or four bare numbers are read only if their key says what they are."""
    said, flat = set(words(key)), numbers(value)
    for names in ("qx qy qz qw", "x y z w"):
        if len(xyzw := _named(value, names)):
            return _quaternion(xyzw)
    if len(flat) == 9:
        return flat.reshape(3, 3)
    if len(flat) == 4 and said & {"xyzw", "wxyz"}:
        return _quaternion(flat if "xyzw" in said else np.roll(flat, -1))
    degrees = bool(said & {"deg", "degrees"})
    if len(flat) == 3 and said & {"rvec", "rotvec", "vector"}:
        return Rotation.from_rotvec(flat, degrees).as_matrix()
    if len(angles := flat if "rpy" in said else _named(value, "roll pitch yaw")) == 3:
        if not degrees and np.abs(angles).max() > 2 * np.pi + 0.01:
            raise ValueError("its roll, pitch and yaw are in degrees. Convert them to radians")
        return Rotation.from_euler("xyz", angles, degrees).as_matrix()
    return None


def _pose(turn: Array, shift: Array) -> Array:
    return np.block([[turn, shift[:, None]], [np.eye(4)[3]]])


def _composed(place: tuple[str, ...], section: dict[Any, Any]) -> list[Array]:
    """The poses that a mapping gives as a rotation and a translation."""
    if (
        place
        and _DROID_CAMERA.fullmatch(place[-1])
        and len(six := numbers(section.get("pose"))) == 6
    ):
        return [_pose(Rotation.from_euler("xyz", six[3:]).as_matrix(), six[:3])]
    parts = {"": section} | {str(key): value for key, value in section.items()}
    shifts = [
        shift
        for key, value in parts.items()
        for shift in (_named(value, "x y z"), numbers(value))
        if len(shift) == 3 and (not key or _SHIFTS & {*words(key)})
        if key or "w" not in section
    ]
    turns = {key: value for key, value in parts.items() if not key or _TURNS & {*words(key)}}
    if not shifts:
        return []
    read = [turn for key, value in turns.items() if (turn := _rotation(key, value)) is not None]
    for key, value in () if read else turns.items():
        if len(numbers(value)) == 4:
            raise ValueError(
                f"the quaternion {key!r} does not say its order. Name it quaternion_xyzw or "
                "quaternion_wxyz"
            )
        if len(numbers(value)) == 3:
            raise ValueError(f"{key!r} does not say what its angles are. Name it rpy or rotvec")
    return [_pose(turn, shift) for turn in read for shift in shifts]


def _whole(value: Any) -> list[Array]:
    """The pose in a 4x4, or in its top three rows."""
    flat = numbers(value)
    if len(flat) == 12 and np.allclose(
        (top := flat.reshape(3, 4)[:, :3]) @ top.T, np.eye(3), atol=0.02
    ):
        flat = np.append(flat, (0, 0, 0, 1))
    return [flat.reshape(4, 4)] if len(flat) == 16 else []


def _on_the_hand(section: dict[Any, Any]) -> bool:
    said = {"_".join(words(key)): value for key, value in section.items()}
    return (
        said.get("calibration_type") == "eye_in_hand"
        or said.get("eye_on_hand") is True
        or bool(_HANDS & {*words(said.get("frame_id", ""))})
    )


def _matrix(document: Any) -> Array:
    """The outermost pose. Those further in are the samples that it was fitted to."""
    found = _whole(document)
    names, levels = [""], dict[int, list[tuple[tuple[str, ...], dict[Any, Any]]]]()
    for place, around in sections(document):
        if len(place) < 2 and _on_the_hand(around[-1]):
            raise ValueError(
                "it is for a camera on the hand. Fix the camera and calibrate it as eye_on_base"
            )
        levels.setdefault(len(place), []).append((place, around[-1]))
    for _, level in () if found else sorted(levels.items()):
        named = [
            ((*place, str(key)), pose)
            for place, section in level
            for key, value in section.items()
            for pose in _whole(value)
        ] or [(place, pose) for place, section in level for pose in _composed(place, section)]
        if named:
            names, found = [".".join(place) for place, _ in named], [pose for _, pose in named]
            break
    if not found:
        bare = isinstance(document, np.ndarray)
        held = f"{len(numbers(document))} finite numbers" if bare else "no pose"
        raise ValueError(
            f"it holds {held}{spoilt(document)}. Give a 4x4, or both a rotation and a translation"
        )
    # Sixteen numbers may also be, say, the errors of sixteen samples.
    found = [pose for pose in found if np.allclose(pose[3], (0, 0, 0, 1), atol=1e-4)] or found
    if not np.allclose(found, found[0], atol=2e-3):
        listed = ", ".join(list(dict.fromkeys(filter(None, names)))[:6])
        raise ValueError(
            f"it holds {len(found)} poses that differ{f' ({listed})' if listed else ''}. Keep only "
            "the camera's in the base frame"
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
    file = Path(path)
    document = read_document(file, read_launch_file if is_launch_file(file) else None)
    try:
        return _rigid(_matrix(document))
    except ValueError as error:
        raise InputError(f"Cannot use the calibration {path}: {error}.") from error

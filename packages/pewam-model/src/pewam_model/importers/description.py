"""What a LeRobot data set does not say: where its camera stands, and what its columns mean."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from effect_perception.camera import load_calibration
from effect_perception.camera.documents import read_document
from pewam_control.geometry import Array, about_z
from scipy.spatial.transform import Rotation

from pewam_model import ModelError

__all__ = ["Column", "Description"]

VERSION = 1
_ROTATIONS: dict[str, Callable[[Array], Rotation]] = {
    "rotvec": Rotation.from_rotvec,
    "quat_xyzw": Rotation.from_quat,
    "quat_wxyz": lambda values: Rotation.from_quat(np.roll(values, -1, axis=1)),
    "euler_xyz": partial(Rotation.from_euler, "xyz"),
}


@dataclass(frozen=True)
class Column:
    """Some of the numbers in a column, times `scale`, plus `offset`."""

    column: str
    indices: list[int]
    scale: float = 1.0
    offset: float = 0.0

    def read(self, table: Any) -> Array:
        if self.column not in table.column_names:
            raise ModelError(f"it has no column {self.column!r}; it has {table.column_names}")
        values = np.array(table[self.column].to_pylist(), dtype=float).reshape(len(table), -1)
        return np.asarray(values[:, self.indices] * self.scale + self.offset)


@dataclass(frozen=True)
class Description:
    """The fields of the JSON file, which docs/training.md lists."""

    scene: str
    intrinsics: list[float]
    calibration: Array
    table_z: float
    position: Column
    rotation: Column
    rotation_as: str
    opening: Column
    squeeze: Column
    prompts: Mapping[str, Mapping[str, list[float]]]
    wrist: str | None = None
    joints: Column | None = None
    hand_offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    hand_turn_degrees: float = 0.0

    @classmethod
    def load(cls, root: Path, path: Path | None = None) -> "Description":
        """From `path`, or else the data set's own file."""
        path = path or root / "meta/pewam.json"
        if not path.is_file():
            raise ModelError(f"there is no description at {path}: see docs/training.md#lerobot")
        try:
            fields = dict(read_document(path))
            if (version := fields.pop("version")) != VERSION:
                raise ValueError(
                    f"its version is {version!r}, and this pewam-model reads {VERSION}"
                )
            fields["calibration"] = load_calibration(path.parent / fields["calibration"])
            for name in {"position", "rotation", "opening", "squeeze", "joints"} & set(fields):
                fields[name] = Column(**fields[name])
            description = cls(**fields)
            if description.rotation_as not in _ROTATIONS:
                raise ValueError(f"rotation_as must be one of {', '.join(_ROTATIONS)}")
            if len(description.intrinsics) != 4:
                raise ValueError("intrinsics must be fx, fy, cx and cy")
            if any(
                len(p) not in (2, 4) for each in fields["prompts"].values() for p in each.values()
            ):
                raise ValueError("each prompt must be [x, y] or [x0, y0, x1, y1]")
        except KeyError as error:
            raise ModelError(f"the description {path} lacks the field {error}") from error
        except (TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"the description {path} is wrong: {error}") from error
        return description

    def hand(self, table: Any) -> tuple[Array, Array, Array]:
        """Its positions, rotations and openings, in the loop's terms."""
        stored = _ROTATIONS[self.rotation_as](self.rotation.read(table)).as_matrix()
        position = self.position.read(table) + stored @ np.array(self.hand_offset)
        opening = self.opening.read(table)[:, 0]
        if np.abs(position).max() > 3 or not -0.005 < opening.min() <= opening.max() < 0.3:
            raise ModelError("its positions or openings are not metres: set their scale and offset")
        return position, stored @ about_z(np.radians(self.hand_turn_degrees)), opening.clip(0)

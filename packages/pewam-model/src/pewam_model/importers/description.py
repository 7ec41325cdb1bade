"""What a LeRobot data set does not say: where its camera stands, and what its columns mean."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from effect_perception.camera import load_calibration
from effect_perception.camera.documents import read_document
from effect_perception.errors import InputError
from effect_spec import ProgramError
from effect_spec.nodes import Node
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
        if not all(-values.shape[1] <= index < values.shape[1] for index in self.indices):
            raise ModelError(
                f"the description takes the indices {self.indices} of {self.column!r}, which has "
                f"{values.shape[1]} numbers, counted from 0"
            )
        return np.asarray(values[:, self.indices] * self.scale + self.offset)


def _numbers(form: str, counts: tuple[int, ...] | None, node: Node) -> list[float]:
    return [item.number() for item in node.items(form, counts)]


def _column(counts: tuple[int, ...] | None, node: Node) -> Column:
    given = node.fields(["column", "indices"], ["scale", "offset"])
    form = f"a list of {' or '.join(map(str, counts or ['some']))} whole numbers"
    indices = _numbers(form, counts, given["indices"])
    if not all(index.is_integer() for index in indices):
        raise given["indices"].error(f"found {indices}", f"write {form}")
    line = {name: given[name].number() for name in ("scale", "offset") if name in given}
    return Column(given["column"].text(), list(map(int, indices)), **line)


def _prompts(node: Node) -> dict[str, dict[str, list[float]]]:
    mark, prompts = partial(_numbers, "[x, y] or [x0, y0, x1, y1]", (2, 4)), {}
    for episode, marks in node.members().items():
        if not re.fullmatch(r"\*|0|[1-9][0-9]*", episode):
            raise marks.error("this names no episode", "write its number, as in '7', or '*'")
        prompts[episode] = {name: mark(each) for name, each in marks.members().items()}
    return prompts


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
            return cls._read(Node(read_document(path)), path.parent)
        except (ProgramError, InputError) as error:
            raise ModelError(f"the description {path} is wrong: {error}") from error

    @classmethod
    def _read(cls, document: Node, folder: Path) -> "Description":
        # Before the fields, which another version may name differently.
        if (version := document.members().get("version")) and version.value != VERSION:
            raise version.error(
                f"its version is {version.value!r}", f"this pewam-model reads {VERSION}"
            )
        required: dict[str, Callable[[Node], Any]] = {
            "scene": Node.text,
            "intrinsics": partial(_numbers, "[fx, fy, cx, cy]", (4,)),
            "calibration": lambda node: load_calibration(folder / node.text()),
            "table_z": Node.number,
            "position": partial(_column, (3,)),
            "rotation": partial(_column, (3, 4)),
            "rotation_as": lambda node: node.choice(_ROTATIONS, "form"),
            "opening": partial(_column, (1,)),
            "squeeze": partial(_column, (1,)),
            "prompts": _prompts,
        }
        optional: dict[str, Callable[[Node], Any]] = {
            "wrist": Node.text,
            "joints": partial(_column, None),
            "hand_offset": lambda node: tuple(_numbers("[x, y, z]", (3,), node)),
            "hand_turn_degrees": Node.number,
        }
        given, readers = document.fields(["version", *required], [*optional]), required | optional
        found = cls(**{name: read(given[name]) for name, read in readers.items() if name in given})
        count = 4 if found.rotation_as.startswith("quat") else 3
        if len(found.rotation.indices) != count:
            problem = f"{found.rotation_as} has {count} numbers"
            raise given["rotation"].error(problem, f"give {count} indices")
        return found

    def hand(self, table: Any) -> tuple[Array, Array, Array]:
        """Its positions, rotations and openings, in the loop's terms."""
        stored = _ROTATIONS[self.rotation_as](self.rotation.read(table)).as_matrix()
        position = self.position.read(table) + stored @ np.array(self.hand_offset)
        opening = self.opening.read(table)[:, 0]
        if np.abs(position).max() > 3 or not -0.005 < opening.min() <= opening.max() < 0.3:
            raise ModelError("its positions or openings are not metres: set their scale and offset")
        return position, stored @ about_z(np.radians(self.hand_turn_degrees)), opening.clip(0)

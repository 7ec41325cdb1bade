"""The stored form of a corpus: one row of 16-bit fixed-point numbers for each training window."""

import json
from collections.abc import Iterable, Mapping
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pewam_model import ModelError

__all__ = ["FLAGS", "HORIZON", "INPUTS", "LABELS", "Corpus", "pack", "unpack", "write_corpus"]

Array = NDArray[Any]

VERSION = 1
HORIZON = 8
FLAGS = ("squeezing", "fingers_stopped", "stalled", "engaged", "releasing", "push", "tracked")
INPUTS = {
    "position": (3,),
    "rotation": (3, 3),
    "gripper": (2,),
    "flags": (len(FLAGS),),
    "entity": (8, 3),
    "others": (7, 8, 3),
    "contact": (2, 3),
    "directions": (3, 3),
    "joint": (3, 3),
    "window": (HORIZON, 8, 3),
    "terminal": (8, 3),
}
"""The ONNX inputs and their shapes, which `pewam_control.observation.Observation` describes."""
LABELS = {
    "positions": (HORIZON, 3),
    "turns": (HORIZON, 3),
    "openings": (HORIZON,),
    "squeeze": (HORIZON,),
    "realised": (HORIZON, 8, 3),
}
"""What followed: the hand's positions, its turns from now as rotation vectors, the fingers, and
the entity's keypoints."""

_FIELDS = INPUTS | LABELS
_ENDS = np.cumsum([prod(shape) for shape in _FIELDS.values()])
_UNIT = 1e-4


def pack(fields: Mapping[str, Array]) -> Array:
    """Rows from a batch of windows. Values are kept to 0.1 mm, within 3.2 m."""
    flat = np.concatenate([fields[name].reshape(len(fields[name]), -1) for name in _FIELDS], 1)
    if not (np.abs(flat) < 3.2767).all():
        raise ModelError("a window holds a value that is not finite, or is over 3.2 m")
    return np.asarray(np.rint(flat / _UNIT), dtype=np.int16)


def unpack(rows: Array) -> dict[str, Array]:
    parts = np.split(rows * np.float32(_UNIT), _ENDS[:-1], axis=1)
    return {
        name: np.ascontiguousarray(part).reshape(-1, *shape)
        for (name, shape), part in zip(_FIELDS.items(), parts, strict=True)
    }


def write_corpus(folder: Path, chunks: Iterable[Array], about: Mapping[str, object]) -> int:
    """Streams chunks of rows to a new folder. The manifest comes last, so it marks a whole one."""
    if (folder / "corpus.json").exists():
        raise ModelError(f"{folder} already holds a corpus: choose another folder, or delete it")
    folder.mkdir(parents=True, exist_ok=True)
    sizes = []
    with (folder / "windows.int16").open("wb") as file:
        for chunk in chunks:
            file.write(chunk.astype("<i2").tobytes())
            sizes.append(len(chunk))
    manifest = {"version": VERSION, "unit": _UNIT, "fields": _FIELDS, "chunks": sizes, **about}
    (folder / "corpus.json").write_text(json.dumps(manifest) + "\n")
    return sum(sizes)


class Corpus:
    """A corpus on disk. Its last chunk, whose episodes are in no other, is for validation."""

    def __init__(self, folder: Path) -> None:
        try:
            self.manifest = json.loads((folder / "corpus.json").read_bytes())
            version, chunks = self.manifest["version"], self.manifest["chunks"]
            if version != VERSION:
                raise ModelError(f"{folder} is a version {version} corpus: upgrade pewam-model")
            shape = (sum(chunks), int(_ENDS[-1]))
            self.rows = np.asarray(np.memmap(folder / "windows.int16", "<i2", "r", shape=shape))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{folder} is not a whole corpus ({error}): make one with `pewam-model corpus`"
            ) from error
        self.validation_start: int = len(self.rows) - chunks[-1]
        flags = _ENDS[list(_FIELDS).index("flags") - 1]
        self.tracked: Array = self.rows[:, flags + FLAGS.index("tracked")] > 0

"""The one stored form of a run or a demonstration: an .npz file that numpy alone can read."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING

import effect_spec
import numpy as np

from pewam_control.geometry import Array
from pewam_control.outputs import check_output, replacing
from pewam_control.protocols import STEP_S, SetupError

if TYPE_CHECKING:
    from pewam_control.loop import Step

__all__ = ["FORMAT", "MAX_BYTES", "VERSION", "Episode", "EpisodeError"]

FORMAT = "pewam-episode"
VERSION = 1
MAX_BYTES = 4 * 2**30
"""The most that a file may unpack to."""
_VIEW = "view."
_REQUIRED = ("time", "keypoints", "position", "rotation", "opening", "action")
_OPTIONAL = ("joints", "stage", "engaged")


class EpisodeError(SetupError):
    """A file or a value that is not an episode."""


@dataclass(frozen=True, eq=False)
class Episode:
    """Each array's first axis is the step; a step's state is from before its action."""

    program: effect_spec.Program
    time: Array
    """(steps,) seconds, increasing."""
    keypoints: Array
    """(steps, entities, 8, 3), in the order of the program's entities."""
    position: Array
    """(steps, 3) of the hand, in metres in the base frame."""
    rotation: Array
    """(steps, 3, 3), whose columns are the hand's axes."""
    opening: Array
    """(steps,) metres between the pads."""
    action: Array
    """(steps, 7): translation, rotation vector, and grip (1 squeezes, -1 does not)."""
    joints: Array | None = None
    """(steps, joints) of the arm."""
    stage: Array | None = None
    """(steps,) the index of the stage at work."""
    engaged: Array | None = None
    """(steps,) whether the robot was moving that stage's entity."""
    views: Mapping[str, Array] = field(default_factory=dict)
    """Named cameras, each (steps, height, width, 3) bytes of RGB."""

    def __post_init__(self) -> None:
        steps = self.time.size
        shapes = {
            "time": (steps,),
            "keypoints": (steps, len(self.program.entities), 8, 3),
            "position": (steps, 3),
            "rotation": (steps, 3, 3),
            "opening": (steps,),
            "action": (steps, 7),
            "joints": (steps, None),
            "stage": (steps,),
            "engaged": (steps,),
        }
        for name, array in self._arrays().items():
            _check(name, array, shapes.get(name, (steps, None, None, 3)))
        if (np.diff(self.time.astype(float)) <= 0).any():
            raise EpisodeError("'time' must increase from each step to the next")
        turn = self.rotation.astype(float)
        square = np.allclose(turn @ turn.swapaxes(1, 2), np.eye(3), atol=1e-2)
        if not square or (np.linalg.det(turn) < 0).any():
            raise EpisodeError("'rotation' must hold right-handed rotation matrices")
        if (
            self.stage is not None
            and not np.isin(self.stage, range(len(self.program.stages))).all()
        ):
            raise EpisodeError(f"'stage' must be 0 to {len(self.program.stages) - 1}")

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def of(cls, program: effect_spec.Program, steps: Sequence["Step"]) -> "Episode":
        """The episode of a run, from the steps that the loop gave to `on_step`."""
        states, names = [step.state for step in steps], list(program.entities)
        joints = [state.joints for state in states if state.joints is not None]
        keypoints = [[step.keypoints[name] for name in names] for step in steps]
        return cls(
            program,
            time=np.arange(len(steps)) * STEP_S,
            keypoints=np.reshape(keypoints, (-1, len(names), 8, 3)),
            position=np.reshape([state.position for state in states], (-1, 3)),
            rotation=np.reshape([state.rotation for state in states], (-1, 3, 3)),
            opening=np.array([state.opening for state in states]),
            action=np.reshape([step.action for step in steps], (-1, 7)),
            joints=np.array(joints) if joints else None,
            stage=np.array([step.stage for step in steps], dtype=np.int32),
            engaged=np.array([step.engaged for step in steps], dtype=bool),
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write it atomically."""
        check_output(path, ".npz")
        header = {
            "format": np.array(FORMAT),
            "version": np.array(VERSION),
            "program": np.array(effect_spec.dumps(self.program)),
            "entities": np.array(list(self.program.entities)),
        }
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **header, **self._arrays())  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Episode":
        """Read and validate a file. Raises `EpisodeError`."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise EpisodeError(f"it unpacks to over {MAX_BYTES >> 30} GiB; split it")
            with np.load(path, allow_pickle=False) as file:
                return cls._from_arrays({name: np.asarray(file[name]) for name in file.files})
        except (EpisodeError, effect_spec.ProgramError) as error:
            raise EpisodeError(f"{path}: {error}") from None
        except (
            OSError,
            ValueError,
            EOFError,
            MemoryError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise EpisodeError(f"cannot read {path} as an .npz episode: {error}") from None

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> "Episode":
        if str(arrays.pop("format", "")) != FORMAT:
            raise EpisodeError(f"it is not an episode: 'format' must be {FORMAT!r}")
        if (version := str(arrays.pop("version", None))) != str(VERSION):
            raise EpisodeError(f"it has version {version}, not {VERSION}; upgrade pewam-control")
        if missing := [name for name in ("program", "entities", *_REQUIRED) if name not in arrays]:
            raise EpisodeError(f"it lacks the arrays {missing}")
        program = effect_spec.loads(str(arrays.pop("program")))
        if arrays.pop("entities").tolist() != list(program.entities):
            raise EpisodeError(f"'entities' must be the program's, in order: {[*program.entities]}")
        views = {n.removeprefix(_VIEW): arrays.pop(n) for n in list(arrays) if n.startswith(_VIEW)}
        if unknown := sorted(set(arrays) - {*_REQUIRED, *_OPTIONAL}):
            raise EpisodeError(f"unknown arrays {unknown}; a camera's is named '{_VIEW}NAME'")
        return cls(program, views=views, **arrays)

    def _arrays(self) -> dict[str, Array]:
        arrays = {name: getattr(self, name) for name in (*_REQUIRED, *_OPTIONAL)}
        arrays |= {_VIEW + name: frames for name, frames in self.views.items()}
        return {name: array for name, array in arrays.items() if array is not None}


def _check(name: str, array: Array, shape: tuple[int | None, ...]) -> None:
    """None in `shape` stands for any size."""
    if array.ndim != len(shape) or any(
        n not in (None, m) for n, m in zip(shape, array.shape, strict=True)
    ):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise EpisodeError(f"{name!r} has shape {array.shape}, but must be ({wanted})")
    if name.startswith(_VIEW):
        if array.dtype != np.uint8:
            raise EpisodeError(f"{name!r} is {array.dtype}, but must be uint8")
    elif array.dtype.kind not in "fiub" or not np.isfinite(array).all():
        raise EpisodeError(f"{name!r} must hold finite numbers")

"""Reads a camera's intrinsics from a file, under the names that the common tools give them."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from effect_perception.camera import Intrinsics
from effect_perception.camera.documents import numbers, read_document, sections, spoilt, words
from effect_perception.camera.lens import lens_for
from effect_perception.demonstration import Array
from effect_perception.errors import InputError

__all__ = ["LensFile", "holds_a_lens", "load_intrinsics", "read_lens_file"]

_FILLERS = {"camera", "camera1", "cam", "color", "colour", "rgb", "image", "img", "frame", "px"}
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_SPELLINGS = {
    "matrix": "k matrix mtx intrinsic intrinsics intrinsicmatrix intrinsicsmatrix kmatrix",
    "fx": "fx flx focallengthx",
    "fy": "fy fly focallengthy",
    "cx": "cx ppx principalpointx",
    "cy": "cy ppy principalpointy",
    "skew": "skew",
    "distortion": "d dist distortion coeffs distcoeff distcoeffs distcoefs distcoefficients "
    "distortioncoeffs distortioncoefficients distortionparameters",
    "model": "model type distortionmodel distortiontype",
    "fisheye": "fisheye fisheyemodel isfisheye",
    "size": "size resolution dim shape",
    "width": "width w cols",
    "height": "height h rows",
    "roi": "roi",
    "depth_unit": "depthunit depthunits",
    "depth_scale": "depthscale depthmapfactor depthfactor factordepth pngdepthscale",
    "rate_hz": "ratehz",
    "fps": "fps rate",
} | {name: name for name in _COEFFICIENTS}
_MEANINGS = {word: meaning for meaning, every in _SPELLINGS.items() for word in every.split()}
_ASIDE = re.compile(
    r"\b(errors?|rmse?|ret|time|timeshift|date|(time)?stamp|name|serial|id|header|rostopic|flags"
    r"|(chess|checker)?board|square|pattern|grid|[rt]vecs|points|extrinsics?|overlaps|fov|binning"
    r"|projection|rectification|nr|num|fix|new|optimal|std|p|r|t)\b|^(depth|ir|infra)"
)
"""Keys that say how the calibration went, or that are about another picture than this one."""
_OF_A_LENS = re.compile(
    r"dist(?!ance)|coef|radial|tangential|focal|principal|cent(er|re)|resol|size|width|height"
    r"|crop|scale|flip|mirror|rotat|^([kps]\d|xi|alpha|tau[xy])$"
)
_log = logging.getLogger(__name__)


def _key(name: object) -> str:
    return "".join(word for word in words(name) if word not in _FILLERS)


def _is_group(value: Any) -> bool:
    return isinstance(value, dict) and "data" not in value


def _has_a_pinhole(value: Any) -> bool:
    return any(len(_pinhole(_fields(around[-1]))) for _, around in sections(value))


def _is_spread(name: object, group: dict[Any, Any]) -> bool:
    """Whether its entries count as those of the section round it, as `size: {w, h}` does."""
    named = not _key(name) or _MEANINGS.get(_key(name)) in ("distortion", "size")
    return named and not len(_pinhole(_fields(group)))


def _unknown(section: dict[Any, Any], *, read: bool = True) -> Iterator[tuple[str, Any]]:
    """The entries that nothing reads, less other cameras and the calibration's own records."""
    for name, value in section.items():
        if _ASIDE.search(" ".join(words(name))) or _key(name) == "roi" or _has_a_pinhole(value):
            continue
        if _is_group(value):
            inner = _unknown(value, read=read and _is_spread(name, value))
            yield from ((f"{name}.{key}", item) for key, item in inner)
        elif not read or _key(name) not in _MEANINGS:
            yield str(name), value


def _fields(section: dict[Any, Any]) -> dict[str, Any]:
    """Its values by what they mean. A distortion that is words is the model's name."""
    fields: dict[str, Any] = {}
    for name, value in section.items():
        meaning = _MEANINGS.get(_key(name))
        if meaning == "model" or (
            meaning == "distortion" and isinstance(value, str) and not re.search(r"\d\.\d", value)
        ):
            fields["model"] = [*fields.get("model", ()), value]
        elif _is_group(value) and meaning != "roi":
            fields |= _fields(value) if _is_spread(name, value) else {}
        elif meaning and value is not None:
            if meaning in fields and not np.array_equal(numbers(value), numbers(fields[meaning])):
                raise ValueError(f"{name!r} gives the {meaning} a second value. Remove one")
            fields[meaning] = value
    return fields


def _pinhole(fields: dict[str, Any]) -> Array:
    """fx, fy, cx, cy and skew; empty if there is none."""
    named = [numbers(fields.get(name)) for name in ("fx", "fy", "cx", "cy")]
    if all(len(each) == 1 for each in named):
        return np.concatenate([*named, np.append(numbers(fields.get("skew")), 0)[:1]])
    flat = numbers(fields.get("matrix"))
    if len(flat) == 4:
        return np.append(flat, 0)
    if len(flat) not in (9, 12, 16):
        return np.empty(0)
    matrix = flat.reshape(-1, 3 if len(flat) == 9 else 4)[:3, :3]
    # Open3D and MATLAB list it column by column.
    matrix = matrix if matrix[0, 2] else matrix.T
    is_a_lens = np.allclose([matrix[1, 0], *matrix[2]], [0, 0, 0, 1])
    return np.asarray(matrix.ravel()[[0, 4, 2, 5, 1]]) if is_a_lens else np.empty(0)


def _counted(fields: dict[str, Any], name: str, counts: tuple[int, ...]) -> Array:
    """Empty if it is not given. What is given must be readable."""
    value = fields.get(name, [])
    if len(flat := numbers(value)) not in counts and value not in ([], ""):
        wanted = " or ".join(map(str, counts))
        raise ValueError(f"its {name} is {str(value)[:60]}. It must be {wanted} finite numbers")
    return flat


def _size(fields: dict[str, Any], centre: Array) -> tuple[int, int] | None:
    sides = [_counted(fields, side, (1,)) for side in ("width", "height")]
    if not len(size := np.concatenate(sides)):
        size = _counted(fields, "size", (2, 3))[:2]
        # A pair is as often an array's shape, rows first. The principal point tells which.
        if len(size) and np.abs(size[::-1] - 2 * centre).sum() < np.abs(size - 2 * centre).sum():
            size = size[::-1]
    if len(size) == 1 or (size < 1).any():
        raise ValueError(f"its picture's size is {size.tolist()}. Give a width and a height")
    return (int(size[0]), int(size[1])) if len(size) else None


@cache
def _say_unused(path: Path, names: tuple[str, ...]) -> None:
    _log.warning("warning: these keys of %s are not used: %s", path, ", ".join(names))


@dataclass(frozen=True)
class LensFile:
    """One camera's entries in a file, and those of the sections round it."""

    path: Path
    place: str
    fields: dict[str, Any]
    around: tuple[dict[Any, Any], ...]

    def setting(self, name: str) -> float | None:
        """`depth_unit`, `depth_scale`, `rate_hz` or `fps`."""
        if name not in self.fields:
            return None
        if len(value := numbers(self.fields[name])) != 1 or value[0] <= 0:
            raise InputError(
                f"{name} in {self.path} is {self.fields[name]!r}. Give a number over 0."
            )
        return float(value[0])

    def _check_unknown(self) -> None:
        unknown = {name: value for section in self.around for name, value in _unknown(section)}
        for name, value in unknown.items():
            key, flat = _key(name), numbers(value)
            near = get_close_matches(key, _MEANINGS, 1, 0.8) if len(key) > 4 else []
            like_a_size = len(flat) == 2 and flat.min() > 100 and not (flat % 1).any()
            named = _OF_A_LENS.search(key) or _OF_A_LENS.search(_key(name.rpartition(".")[2]))
            if near or like_a_size or (named and (flat.any() or not len(flat))):
                fix = f"Did you mean {_MEANINGS[near[0]]!r}?" if near else "Rename or remove it."
                raise InputError(
                    f"{self.path} has the key {name!r}, which may change the lens and is not "
                    f"understood. {fix} docs/inputs.md lists the keys."
                )
        if unknown:
            _say_unused(self.path, tuple(unknown))

    def _distortion(self) -> tuple[Array, list[object]]:
        """The coefficients, and every name that is given to their model."""
        fields = self.fields
        models = [
            *fields.get("model", ()),
            *["fisheye"] * bool(numbers(fields.get("fisheye")).any()),
        ]
        bend = _counted(fields, "distortion", (4, 5, 8, 12, 14))
        if not len(bend):
            bend = np.array([_counted(fields, name, (1,)).sum() for name in _COEFFICIENTS])
            models += ["fisheye"] * ("k4" in fields and not fields.keys() & {"p1", "k5"})
        return bend, models

    def lens(self, width: int, height: int) -> Intrinsics:
        """For pictures of this size."""
        if not len(pinhole := _pinhole(self.fields)):
            raise InputError(
                f"{self.path} holds no intrinsics in pixels{spoilt(self.fields)}. Give a 3x3 "
                'camera matrix, or JSON such as {"fx": 600, "fy": 600, "cx": 320, "cy": 240}.'
            )
        self._check_unknown()
        try:
            size, roi = _size(self.fields, pinhole[2:4]), self.fields.get("roi")
            if abs(pinhole[4]) > 0.005 * pinhole[0]:
                raise ValueError(f"its skew is {pinhole[4]:g}. Calibrate with no skew")
            # ROS's region is a crop of the picture. OpenCV's, a list, is of the undistorted one.
            crop = (
                numbers([roi.get(side, 0) for side in ("width", "height")])
                if isinstance(roi, dict)
                else np.zeros(2)
            )
            if crop.any() and tuple(crop) != size:
                raise ValueError("its roi crops the picture. Give the cropped picture's intrinsics")
            return lens_for((width, height), pinhole[:4], size, *self._distortion())
        except ValueError as error:
            raise InputError(f"Cannot use the intrinsics in {self.path}: {error}.") from error


def _cameras(path: Path) -> list[LensFile]:
    """Each section with a pinhole. A file with none may still give a depth unit or a rate."""
    document, found = read_document(path), []
    if len(numbers(document)) or not (every := list(sections(document))):
        every = list(sections({"matrix": document}))
    # Once for each: BOP's file has a section for every frame, all within the same one.
    fields = {id(around[-1]): _fields(around[-1]) for _, around in every}
    for place, around in [e for e in every if len(_pinhole(fields[id(e[1][-1])]))] or every[:1]:
        merged = {name: value for each in around for name, value in fields[id(each)].items()}
        found.append(LensFile(path, ".".join(place), merged, around))
    return found


def read_lens_file(path: Path, width: int, height: int) -> LensFile:
    """Of several cameras, the colour one that is nearest to these pictures' size."""
    try:
        found = _cameras(path)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"Cannot use the intrinsics in {path}: {error}.") from error

    def rank(camera: LensFile) -> tuple[bool, bool, bool]:
        said = {*words(camera.place)}
        size = numbers([camera.fields.get("width"), camera.fields.get("height")]).tolist()
        other = said & {"depth", "ir", "infrared", "infra1", "infra2"}
        return bool(said & {"color", "colour", "rgb"}), not other, size == [width, height]

    best = max(map(rank, found))
    first, *rest = (camera for camera in found if rank(camera) == best)
    if not any(best[:2]):
        raise InputError(f"{path} has only the lens {first.place!r}. Give the colour camera's.")
    for other in rest:
        if not np.allclose(_pinhole(first.fields), _pinhole(other.fields), atol=0.5):
            raise InputError(
                f"{path} holds lenses that differ ({first.place or 'the first'}, {other.place}). "
                "Keep only that of the camera which made this recording."
            )
    return first


def holds_a_lens(path: Path) -> bool:
    try:
        return bool(len(_pinhole(_cameras(path)[0].fields)))
    except ValueError:
        return False


def load_intrinsics(path: str | PathLike[str], width: int, height: int) -> Intrinsics:
    """The lens of images of this size."""
    return read_lens_file(Path(path), width, height).lens(width, height)

"""A folder of colour images, with depth images and intrinsics if there are any."""

import json
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path

import numpy as np

from effect_perception.camera import Frame, Image, Intrinsics
from effect_perception.camera.documents import numbers, read_document
from effect_perception.demonstration import Array
from effect_perception.errors import InputError, require
from effect_perception.sources.lens import first_of, load_intrinsics
from effect_perception.sources.recording import Recording

__all__ = ["open_folder", "write_folder"]

_COLOR = ("rgb", "color", "colour", "images")
_LENS = ("intrinsics.json", "intrinsics.yaml", "intrinsics.txt", "cam_K.txt")
_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
_WRITTEN_UNIT = 0.00025

_OUTPUTS = (".preview", ".first")
_NUMBER = re.compile(r"(?<![a-zA-Z\d])\d+\.\d+|\d+")
"""`12.25` is one number, a time stamp. `take1.25` is two."""

_Numbered = dict[tuple[Decimal, ...], Path]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = "Check its permissions, or copy it again."
        raise InputError(f"Cannot read {path} ({error.strerror}). {fix}") from error


def _numbered(folder: Path) -> _Numbered:
    """The images in the order of the numbers in their names."""
    found: _Numbered = {}
    with _reading(folder):
        paths = list(folder.iterdir())
    for path in paths:
        is_aside = path.name.startswith(".") or path.stem.endswith(_OUTPUTS)
        if path.suffix.lower() in _SUFFIXES and not is_aside:
            key = tuple(map(Decimal, _NUMBER.findall(path.stem)))
            if not key or key in found:
                raise InputError(f"{path} has no frame number of its own. Rename or remove it.")
            found[key] = path
    return dict(sorted(found.items()))


def _image(path: Path, *, depth: bool = False, shape: tuple[int, ...] | None = None) -> Array:
    cv2 = require("cv2", "video")
    with _reading(path):
        data = np.fromfile(path, np.uint8)
    flag = cv2.IMREAD_UNCHANGED if depth else cv2.IMREAD_COLOR
    if not len(data) or (image := cv2.imdecode(data, flag)) is None:
        raise InputError(f"{path} is not a readable image. Copy it again.")
    if depth and (image.ndim != 2 or image.dtype == np.uint8):
        raise InputError(f"{path} is a picture of depth. Save the raw depth as a 16-bit PNG.")
    if shape not in (None, image.shape[:2]):
        raise InputError(
            f"{path} has {image.shape[:2]} rows and columns, and the first colour image {shape}. "
            "Save all at one size, with depth aligned to colour."
        )
    return np.asarray(image if depth else cv2.cvtColor(image, cv2.COLOR_BGR2RGB))


def _setting(lens_file: Path | None, key: str) -> float | None:
    found = numbers(first_of(read_document(lens_file), key) if lens_file else None)
    return float(found[0]) if len(found) == 1 and found[0] > 0 else None


def _depth_lens(
    folder: Path, colors: _Numbered, depths: _Numbered, file: Path | None
) -> Intrinsics:
    if unpaired := sorted(colors.keys() ^ depths.keys()):
        raise InputError(
            f"{(colors | depths)[unpaired[0]]} has no partner with its number. Each colour image "
            "needs one depth image."
        )
    if file is None:
        raise InputError(f"{folder} has no {' or '.join(_LENS)}. Add one, or give --intrinsics.")
    height, width = _image(next(iter(colors.values()))).shape[:2]
    return load_intrinsics(file, width, height)


def _times(colors: _Numbered, rate_hz: float | None) -> Array:
    first = next(iter(colors))[-1]
    counts = np.array([key[-1] - first for key in colors], dtype=float)
    steps = np.diff(counts)
    if rate_hz is None and len(steps) and steps.min() > 0 and 0.002 < np.median(steps) < 1:
        return counts
    # Small gaps in the numbers are frames that were left out. Large ones are in no known unit.
    counts = counts if ((steps >= 1) & (steps <= 10)).all() else np.arange(len(counts))
    return counts / (rate_hz or 30.0)


def open_folder(
    folder: Path, lens_file: Path | None, unit: float | None, rate_hz: float | None, depth: bool
) -> Recording:
    colors = _numbered(next((folder / n for n in _COLOR if (folder / n).is_dir()), folder))
    if not colors:
        raise InputError(
            f"{folder} has no numbered images. Put colour in rgb/ and any depth in depth/, or "
            "name the recording's file itself."
        )
    depths = _numbered(folder / "depth") if depth and (folder / "depth").is_dir() else {}
    lens_file = lens_file or next((folder / n for n in _LENS if (folder / n).is_file()), None)
    lens = _depth_lens(folder, colors, depths, lens_file) if depths else None
    unit = unit or _setting(lens_file, "depth_unit")
    if depths and unit is None:
        first = _image(next(iter(depths.values())), depth=True)
        raise InputError(
            f"{folder} does not say what its depth is counted in; the first image's median is "
            f"{np.median(first):g}. Give --depth-unit in metres: 0.001 for millimetres, 0.0001 "
            "for a D405."
        )
    times = _times(colors, rate_hz or _setting(lens_file, "rate_hz"))

    def read() -> Generator[Image]:
        shape = None
        for (key, path), seconds in zip(colors.items(), times.tolist(), strict=True):
            color = _image(path, shape=shape)
            shape = color.shape[:2]
            if lens is None or unit is None:
                yield Image(color, seconds)
                continue
            metres = _image(depths[key], depth=True, shape=shape) * np.float32(unit)
            yield Frame(color, seconds, np.nan_to_num(metres, posinf=0, neginf=0), lens)

    return Recording(read, len(colors), lens_file, (*colors.values(), *depths.values()))


def write_folder(folder: Path, frames: Iterable[Frame], rate_hz: float) -> None:
    """Saves evenly spaced frames in a folder that has no recording yet."""
    cv2 = require("cv2", "video")
    for name in ("rgb", "depth"):
        (folder / name).mkdir(parents=True)
    for index, frame in enumerate(frames):
        counts = np.round(frame.depth / _WRITTEN_UNIT)
        depth = np.where(counts < 1 << 16, counts, 0).astype(np.uint16)
        cv2.imencode(".jpg", frame.color[..., ::-1])[1].tofile(folder / f"rgb/{index:05}.jpg")
        cv2.imencode(".png", depth)[1].tofile(folder / f"depth/{index:05}.png")
        if index == 0:
            settings = asdict(frame.intrinsics) | {"depth_unit": _WRITTEN_UNIT, "rate_hz": rate_hz}
            (folder / _LENS[0]).write_text(json.dumps(settings, indent=2) + "\n")

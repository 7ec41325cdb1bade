"""A folder of colour images, with depth images and intrinsics if there are any."""

import json
from collections.abc import Generator, Iterable
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path

import numpy as np

from effect_perception.camera import Frame, Image
from effect_perception.demonstration import Array
from effect_perception.errors import InputError, require
from effect_perception.sources.depth import check_depth, in_metres, unit_of_scale, usual_units
from effect_perception.sources.layout import (
    color_files,
    depth_files,
    lens_files,
    other_series,
    reading,
)
from effect_perception.sources.lens import LensFile, read_lens_file
from effect_perception.sources.recording import Recording
from effect_perception.sources.timing import numbers_in, paired, period, times_in

__all__ = ["open_folder", "write_folder"]

_WRITTEN_UNIT = 0.00025
_CHECKED = 4
"""Frames, spread through the recording, whose depth is checked when it is opened."""


def _decoded(path: Path, *, as_stored: bool) -> Array:
    cv2 = require("cv2", "video")
    with reading(path):
        if path.suffix.lower() == ".npy":
            try:
                return np.array(np.load(path, mmap_mode="r", allow_pickle=False)).squeeze()
            except (ValueError, EOFError) as error:
                raise InputError(f"{path} is no array of numbers. Save it again.") from error
        data = np.fromfile(path, np.uint8)
    flag = cv2.IMREAD_UNCHANGED if as_stored else cv2.IMREAD_COLOR
    if not len(data) or (image := cv2.imdecode(data, flag)) is None:
        raise InputError(f"{path} is not a readable image. Copy it again.")
    return np.asarray(image if as_stored else cv2.cvtColor(image, cv2.COLOR_BGR2RGB))


def _is_raw_depth(image: Array) -> bool:
    return image.ndim == 2 and image.dtype.kind in "fiu" and image.itemsize > 1


def _image(path: Path, shape: tuple[int, ...] | None = None, *, depth: bool = False) -> Array:
    image = _decoded(path, as_stored=depth)
    if depth and not _is_raw_depth(image):
        raise InputError(f"{path} is a picture of depth. Save the raw depth as a 16-bit PNG.")
    if shape not in (None, image.shape[:2]):
        raise InputError(
            f"{path} has {image.shape[:2]} rows and columns, and the first colour image {shape}. "
            "Save all at one size, with depth aligned to colour."
        )
    return image


def _check_no_depth(folder: Path, shape: tuple[int, ...], unit: float | None) -> None:
    """No file is named for depth. That must not mean that some is passed over."""
    for path in other_series(folder):
        if _is_raw_depth(image := _decoded(path, as_stored=True)) and min(image.shape) > 4:
            raise InputError(
                f"{path.parent} seems to hold depth. Name that folder `depth`, or add --no-depth."
            )
    if unit is not None:
        raise InputError(
            f"--depth-unit is given, and {folder} has no depth for its {shape[1]}x{shape[0]} "
            "images. Name the folder that holds both rgb/ and depth/, or leave the option out."
        )


def _counters(paths: list[Path]) -> list[tuple[Decimal, ...]]:
    """The numbers in their names, less those that all share, such as the 16 of `depth16_7`."""
    keys = [numbers_in(path.stem) for path in paths]
    varying = [column for column in zip(*keys, strict=False) if len(set(column)) > 1]
    return list(zip(*varying, strict=True)) or [key[-1:] for key in keys]


def _partners(colors: list[Path], depths: list[Path]) -> dict[Path, Path]:
    """The depth of each colour image: that of the same moment, or else of the same number."""
    taken, measured = (times_in([path.stem for path in paths]) for paths in (colors, depths))
    if taken and measured:
        ours, theirs = ([float(t - taken[0]) for t in times] for times in (taken, measured))
        pairs = paired(
            zip(ours, colors, strict=True),
            zip(theirs, depths, strict=True),
            min(period(ours), period(theirs)),
        )
        partners = {color: depth for _, color, depth in pairs}
        if 2 * len(partners) < min(len(colors), len(depths)):
            raise InputError(
                f"By the times in their names, only {len(partners)} of the {len(colors)} images in "
                f"{colors[0].parent} have depth from the same moment. Stamp both on one clock."
            )
        return partners
    first, second = (dict(zip(_counters(each), each, strict=True)) for each in (colors, depths))
    if unpaired := sorted(first.keys() ^ second.keys()):
        raise InputError(
            f"{(first | second)[unpaired[0]]} has no partner with its number. Each colour image "
            "needs one depth image."
        )
    return {path: second[key] for key, path in first.items()}


def _times(colors: list[Path], rate_hz: float | None, said: LensFile | None) -> list[float]:
    rate_hz = rate_hz or (said.setting("rate_hz") if said else None)
    stamps = times_in([path.stem for path in colors])
    if stamps and not rate_hz:
        return [float(stamp - stamps[0]) for stamp in stamps]
    last = [key[-1] for key in _counters(colors)]
    counts = np.array([number - last[0] for number in last], dtype=float)
    steps = np.diff(counts)
    # Small gaps in the numbers are frames that were left out. Large ones are in no known unit.
    counts = counts if ((steps >= 1) & (steps <= 10)).all() else np.arange(len(counts))
    return list(map(float, counts / (rate_hz or (said and said.setting("fps")) or 30.0)))


def _unit(folder: Path, said: LensFile, stored: Array) -> float:
    if unit := said.setting("depth_unit"):
        return unit
    if scale := said.setting("depth_scale"):
        return unit_of_scale(scale, stored)
    raise InputError(f"{folder} does not say what its depth is counted in. {usual_units(stored)}")


def open_folder(
    folder: Path, lens_file: Path | None, unit: float | None, rate_hz: float | None, depth: bool
) -> Recording:
    colors, depths = color_files(folder), depth_files(folder) if depth else []
    height, width = shape = _image(colors[0]).shape[:2]
    named = [lens_file] if lens_file else lens_files(folder)
    lens_file = named[0] if len(named) == 1 else None
    said = read_lens_file(lens_file, width, height) if lens_file else None
    times = dict(zip(colors, _times(colors, rate_hz, said), strict=True))
    if not depths:
        if depth:
            _check_no_depth(folder, shape, unit)
        return Recording(
            lambda: (Image(_image(path, shape), time) for path, time in times.items()),
            len(colors),
            lens_file,
            tuple(colors),
        )
    pairs = list(_partners(colors, depths).items())
    if said is None:
        found = f"several lens files ({', '.join(p.name for p in named)})" if named else None
        raise InputError(f"{folder} has {found or 'no intrinsics.json'}. Give --intrinsics.")
    lens = said.lens(width, height)
    metres = unit or _unit(folder, said, _image(pairs[len(pairs) // 2][1], shape, depth=True))

    def read(chosen: list[tuple[Path, Path]] = pairs) -> Generator[Frame]:
        for color, partner in chosen:
            stored = _image(partner, shape, depth=True)
            yield Frame(_image(color, shape), times[color], in_metres(stored, metres), lens)

    check_depth(folder, list(read(pairs[:: -(-len(pairs) // _CHECKED)])), metres)
    return Recording(read, len(pairs), lens_file, (*colors, *depths))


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
            (folder / "intrinsics.json").write_text(json.dumps(settings, indent=2) + "\n")

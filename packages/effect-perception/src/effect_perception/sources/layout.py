"""Finds which files of a folder are its colour, its depth and its lens."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from effect_perception.errors import InputError
from effect_perception.sources.lens import holds_a_lens
from effect_perception.sources.timing import numbers_in

__all__ = ["color_files", "depth_files", "lens_files", "other_series", "reading"]

_COLOR_FOLDERS = ("rgb", "color", "colour", "images", "rgbs", "colors", "image", "imgs", "img")
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".webp")
_DEPTHS = (*_PICTURES, ".npy", ".pfm")
_DOCUMENTS = (".json", ".yaml", ".yml", ".txt", ".xml", ".csv", ".npz", ".npy")
_OUTPUTS = (".preview", ".first")
_DERIVED = re.compile(r"mask|label|(?<![a-z])(seg|vis|viz|conf)|normal|colou?r(ed|i[sz]ed|_?map)")
_ALIGNED = re.compile(r"(?<!un)(align|regist)")
_LENSES = re.compile(
    r"intrinsic|^(cam_)?k$|camera_info|scene_camera|camchain|^cam(era)?(_params)?$"
)
_OWN_LENSES = ("intrinsics.json", "intrinsics.yaml", "intrinsics.txt", "cam_K.txt")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = "Check its permissions, or copy it again."
        raise InputError(f"Cannot read {path} ({error.strerror}). {fix}") from error


def _entries(folder: Path) -> list[Path]:
    with reading(folder):
        paths = sorted(folder.iterdir())
    return [p for p in paths if not p.name.startswith(".") and not p.stem.endswith(_OUTPUTS)]


def _is_depth(path: Path) -> bool:
    return "depth" in path.name.lower() and not _DERIVED.search(path.name.lower())


def _in_order(paths: list[Path]) -> list[Path]:
    """By the numbers in their names."""
    found: dict[tuple[Decimal, ...], Path] = {}
    for path in paths:
        if not (key := numbers_in(path.stem)):
            raise InputError(f"{path} has no frame number of its own. Rename or remove it.")
        if key in found:
            raise InputError(f"{path} has the frame number of {found[key].name}. Move one of them.")
        found[key] = path
    return [found[key] for key in sorted(found)]


def _color_folder(folder: Path) -> Path:
    inner = {path.name.lower(): path for path in _entries(folder) if path.is_dir()}
    named = (inner[name] for name in _COLOR_FOLDERS if name in inner)
    return next(filter(_entries, named), folder)


def color_files(folder: Path) -> list[Path]:
    place = _color_folder(folder)
    pictures = [path for path in _entries(place) if path.suffix.lower() in _PICTURES]
    plain = [path for path in pictures if "depth" not in path.name.lower()]
    own = [path for path in plain if not _DERIVED.search(path.name.lower())]
    if not (colors := _in_order(own or plain or (pictures if place != folder else []))):
        raise InputError(
            f"{folder} has no numbered images. Put colour in rgb/ and any depth in depth/, or "
            "name the recording's file itself."
        )
    return colors


def depth_files(folder: Path) -> list[Path]:
    """Those in a folder named for depth, or named for it themselves. Empty if nothing is."""
    places = dict.fromkeys((folder, _color_folder(folder)))
    named = [path for place in places for path in _entries(place) if _is_depth(path)]
    loose = [p for p in named if p.suffix.lower() in _DEPTHS and numbers_in(p.stem)]
    series = {path: _entries(path) for path in named if path.is_dir()}
    series = {place: paths for place, paths in series.items() if paths}
    if not series and not loose:
        notes = (".txt", ".json", ".yaml", ".yml", ".csv", ".py", ".md")
        for path in named:
            if (
                path.is_file()
                and path.suffix.lower() not in notes
                and not _LENSES.search(path.stem)
            ):
                raise _unread(path)
        return []
    chosen = [place for place in series if _ALIGNED.search(place.name.lower())]
    chosen = chosen or [place for place in series if place.name.lower() == "depth"] or list(series)
    if len(chosen) > 1:
        names = ", ".join(place.name for place in chosen)
        raise InputError(f"{folder} has several folders of depth ({names}). Name one `depth`.")
    paths = series[chosen[0]] if chosen else loose
    paths = [path for path in paths if not _DERIVED.search(path.name.lower())] or paths
    # An array beside a picture of the same name is the depth itself, and the picture a view of it.
    arrays = [path for path in paths if path.suffix.lower() == ".npy"]
    if not (readable := arrays or [path for path in paths if path.suffix.lower() in _DEPTHS]):
        raise _unread(paths[0])
    return _in_order(readable)


def _unread(path: Path) -> InputError:
    return InputError(
        f"{path} seems to be depth, in a form that is not read. Save a numbered 16-bit PNG or .npy "
        "for each frame in depth/, or add --no-depth."
    )


def other_series(folder: Path) -> list[Path]:
    """The first picture or array in each folder that is not the colour's, nor made from it."""
    own, firsts = _color_folder(folder), []
    for inner in _entries(folder):
        if inner.is_dir() and inner != own and not _DERIVED.search(inner.name.lower()):
            firsts += [path for path in _entries(inner) if path.suffix.lower() in _DEPTHS][:1]
    return firsts


def lens_files(folder: Path) -> list[Path]:
    """The files that are named as a colour camera's intrinsics."""
    if own := [folder / name for name in _OWN_LENSES if (folder / name).is_file()]:
        return own[:1]
    entries = _entries(folder)
    inner = [
        p for d in entries if d.is_dir() and "intrinsic" in d.name.lower() for p in _entries(d)
    ]
    found = [
        path
        for path in (*entries, *inner)
        if path.suffix.lower() in _DOCUMENTS and _LENSES.search(path.stem.lower())
        if "depth" not in path.stem.lower() and holds_a_lens(path)
    ]
    return [path for path in found if re.search("colou?r|rgb", path.stem.lower())] or found

"""Reads the small numeric files in which calibrations and intrinsics are kept."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import numpy as np

from effect_perception.demonstration import Array
from effect_perception.errors import InputError, require

__all__ = ["numbers", "read_document", "sections", "spoilt", "words"]

_MOST_BYTES = 4 << 20
_MOST_YAML_BYTES = 256 << 10
"""YAML is parsed far more slowly than the others."""
_MOST_LEVELS = 8


def _within(size: int, most: int) -> None:
    if size > most:
        raise ValueError(f"it is larger than {most >> 10} KiB")


def _yaml(path: Path) -> Any:
    """The first document: `ros2 topic echo` prints one for each message."""
    yaml = require("yaml", "video")
    _within(path.stat().st_size, _MOST_YAML_BYTES)
    # OpenCV writes a header and tags that are not YAML; neither carries anything.
    text = re.sub(r"%YAML[: ]1\.\d|!!opencv-[\w-]+", "", path.read_text(encoding="utf-8-sig"))
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise ValueError("it uses YAML aliases")
        return next((part for part in yaml.safe_load_all(text) if part is not None), None)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def _value(text: str) -> Any:
    """Numbers if it is nothing else, or the text."""
    parts = re.sub(r'[][(),;"]', " ", text).split()
    return numbers(parts).tolist() if len(numbers(parts)) == len(parts) else text.strip(' \t\n"')


def _element(element: ElementTree.Element) -> Any:
    """As OpenCV's FileStorage writes it."""
    if len(element):
        return {child.tag: _element(child) for child in element}
    return _value(element.text or "")


def _npz(path: Path) -> dict[str, Any]:
    with ZipFile(path) as archive:
        _within(sum(member.file_size for member in archive.infolist()), _MOST_BYTES)
    with np.load(path, allow_pickle=False) as arrays:
        return {name: arrays[name].tolist() for name in arrays}


def _text(path: Path) -> Any:
    """Rows of numbers, or `name: value` lines under headings, as `rs-enumerate-devices -c` has."""
    text = re.sub(r"^sep=.\n", "", path.read_text(encoding="utf-8-sig"))
    lines = [bare for line in text.splitlines() if (bare := line.partition("#")[0].strip())]
    body = " ".join(lines)
    cells = body.translate(str.maketrans(';[]"', "    ")).split()
    if "." not in body and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells):
        raise InputError(f"{path} has decimal commas. Write 0.5, not 0,5.")
    if not re.search("[:=]", body):
        return np.array(" ".join(cells).replace(",", " ").split(), dtype=float)
    document: dict[str, Any] = {}
    section, name = document, None
    for number, line in enumerate(lines):
        if named := re.fullmatch(r"([^:=]+)[:=](.*)", line):
            name = named[1].strip()
            if name in section:
                section = document[f"entry {number}"] = {}
            section[name] = _value(named[2])
        elif isinstance(row := _value(line), list) and isinstance(section.get(name or ""), list):
            section[name or ""] += row
        else:
            section = document[line if line not in document else f"{line} {number}"] = {}
    return document


_READERS: dict[str, Callable[[Path], Any]] = {
    ".npy": lambda path: np.array(np.load(path, mmap_mode="r", allow_pickle=False)),
    ".npz": _npz,
    ".json": lambda path: json.loads(path.read_bytes()),
    ".xml": lambda path: _element(ElementTree.fromstring(path.read_text(encoding="utf-8-sig"))),
    **dict.fromkeys((".yaml", ".yml", ".calib"), _yaml),
}


def read_document(path: Path, reader: Callable[[Path], Any] | None = None) -> Any:
    """The content of a JSON, YAML, XML, NumPy or text file, or what `reader` makes of it."""
    try:
        _within(path.stat().st_size, _MOST_BYTES)
        return (reader or _READERS.get(path.suffix.lower(), _text))(path)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not JSON at line {error.lineno}, column {error.colno} ({error.msg}). JSON "
            "takes straight double quotes, and no comments, code fences or trailing commas."
        ) from error
    except (OSError, ValueError, EOFError, RecursionError, SyntaxError, BadZipFile) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"Cannot read {path}: {cause}. Give a UTF-8 file named .calib, .yaml, .json, .xml or "
            ".txt, or a .npy or .npz file of numbers."
        ) from error


def numbers(value: Any) -> Array:
    """A flat array from nested lists or a `data` matrix; empty unless all are finite numbers."""
    try:
        flat = np.array(value["data"] if isinstance(value, dict) else value, dtype=float).ravel()
    except (KeyError, TypeError, ValueError, OverflowError):
        return np.empty(0)
    return flat if np.isfinite(flat).all() else np.empty(0)


def spoilt(value: Any, name: str = "") -> str:
    """A remark on the first entry that is no finite number though its neighbours are, if any."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, dict | list):
        return ""
    entries = list(value.items() if isinstance(value, dict) else ((name, item) for item in value))
    plain = [(key, item) for key, item in entries if not isinstance(item, dict | list | np.ndarray)]
    if 0 < 2 * len(bad := [entry for entry in plain if not len(numbers(entry[1]))]) < len(plain):
        return f" ({bad[0][0] or 'it'} has {bad[0][1]!r}, which is no finite number)"
    return next(filter(None, (spoilt(item, str(key)) for key, item in entries)), "")


def words(name: object) -> list[str]:
    """`cameraMatrix`, `camera_matrix` and `Camera.Matrix` are all `camera` and `matrix`."""
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def sections(
    value: Any, place: tuple[str, ...] = (), around: tuple[dict[Any, Any], ...] = ()
) -> Iterator[tuple[tuple[str, ...], tuple[dict[Any, Any], ...]]]:
    """For each mapping in a document, the keys that lead to it, and the mappings down to itself."""
    if isinstance(value, dict):
        yield place, (around := (*around, value))
    if isinstance(value, dict | list) and len(place) < _MOST_LEVELS:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(inner, dict | list):
                yield from sections(inner, (*place, str(key)), around)

"""A `Program` to plain JSON data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from .frozen import thaw
from .limits import FORMAT
from .program import Program

__all__ = ["to_dict"]

_FIRST = ("name", "frame", "table_z", "entity", "contact", "track")


def to_dict(program: Program) -> dict[str, Any]:
    """Fresh dicts and lists, as in a file. Optional fields at their default are left out."""
    return {"format": FORMAT, "version": program.version, **_record(program)}


def _record(record: Any) -> dict[str, Any]:
    data = {}
    for field in fields(record):
        name, value = field.name, getattr(record, field.name)
        plain = thaw(value) if name in ("extensions", "appearance") else _plain(value)
        if name == "frame" or plain != thaw(field.default):
            data[name] = plain
    return {**{name: data[name] for name in _FIRST if name in data}, **data}


def _plain(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return [item if type(item) is float else _plain(item) for item in value]
    if is_dataclass(value):
        return _record(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays
        return value.tolist()
    return value

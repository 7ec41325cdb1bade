"""Effect programs: what should happen to objects, with nothing about an arm.

`edits`, `templates`, `summary` and `drawing` load on first use, to keep this import quick.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import EditError, ProgramError
from .files import dumps, load, loads, save, schema
from .program import Contact, Entity, Joint, Keypoints, Point, Program, Stage
from .reading import from_dict, validate
from .writing import to_dict

if TYPE_CHECKING:
    from . import drawing, edits, summary, templates
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Contact",
    "EditError",
    "Entity",
    "Joint",
    "Keypoints",
    "Point",
    "Program",
    "ProgramError",
    "Stage",
    "drawing",
    "dumps",
    "edits",
    "from_dict",
    "load",
    "loads",
    "save",
    "schema",
    "summary",
    "templates",
    "to_dict",
    "validate",
]

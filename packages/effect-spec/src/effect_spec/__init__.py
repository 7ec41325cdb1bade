"""Effect programs: what should happen to objects, with nothing about an arm.

The values load at once, and everything else on first use, to keep this import quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import EditError, ProgramError
from .program import Contact, Entity, Joint, Keypoints, Part, Point, Program, Stage

if TYPE_CHECKING:
    from . import drawing, edits, summary, templates
    from .files import dumps, load, loads, save, schema
    from .reading import from_dict, validate
    from .writing import to_dict
else:
    _HOMES = {"from_dict": "reading", "validate": "reading", "to_dict": "writing"}
    _HOMES.update(dict.fromkeys(("dumps", "load", "loads", "save", "schema"), "files"))

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
            return globals()[name]
        if name in __all__:
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Contact",
    "EditError",
    "Entity",
    "Joint",
    "Keypoints",
    "Part",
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

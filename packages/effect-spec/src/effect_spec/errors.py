"""The package's errors, and how a value or a place is written in one."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable

__all__ = ["EditError", "ProgramError", "brief", "choose_from", "member"]


class ProgramError(ValueError):
    """A program is not valid, or cannot be read or written.

    `place` is a path such as `stages[0].track[3][5]`, empty for the whole document.
    `source` is the file, where there is one.
    """

    def __init__(self, place: str, problem: str, fix: str, source: str = "") -> None:
        super().__init__(place, problem, fix, source)
        self.place = place
        self.problem = problem
        self.fix = fix
        self.source = source

    def __str__(self) -> str:
        where = "".join(f"{part}: " for part in (self.source, self.place) if part)
        return f"{where}{self.problem}; {self.fix}"


class EditError(ProgramError):
    """An edit cannot be made to this program."""


def brief(value: object) -> str:
    """A short, printable form of any value."""
    if isinstance(value, int) and value.bit_length() > 64:
        return "a huge number"
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, (list, tuple)):
        return f"a list of {len(value)}"
    if isinstance(value, dict):
        return "an object"
    return reprlib.repr(value)


def member(place: str, key: str) -> str:
    """The place of `key` in the object at `place`."""
    if key.isidentifier() and len(key) <= 200:
        return f"{place}.{key}" if place else key
    return f"{place}[{key[:200]!r}]"


def choose_from(word: object, valid: Iterable[str]) -> str:
    """The fix for a word that is not one of `valid`, with the likeliest first."""
    from difflib import get_close_matches

    names = list(valid)
    listed = "use one of " + ", ".join(map(repr, names[:12])) + (", ..." if names[12:] else "")
    close = get_close_matches(word[:200].lower(), names, 1) if isinstance(word, str) else []
    return f"did you mean {close[0]!r}? Otherwise {listed}" if close else listed

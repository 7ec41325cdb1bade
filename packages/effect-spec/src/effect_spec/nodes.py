"""A JSON value that knows its place, so that every type error can name it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

from .errors import ProgramError, brief, choose_from, member
from .frozen import FrozenMap
from .limits import MAX_DEPTH, MAX_NAME_CHARS

__all__ = ["Node", "keep_duplicates"]


class _Duplicated(dict[str, Any]):
    key: str


def keep_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A `json` hook that marks an object with a repeated key, to be refused at its place."""
    members = dict(pairs)
    if len(members) == len(pairs):
        return members
    marked = _Duplicated()
    for key, value in pairs:
        if key in marked:
            marked.key = key
            break
        marked[key] = value
    return marked


class Node:
    __slots__ = ("_key", "_parent", "value")

    def __init__(self, value: Any, parent: Node | None = None, key: str | int = "") -> None:
        self.value = value
        self._parent = parent
        self._key = key

    @property
    def place(self) -> str:
        if self._parent is None:
            return ""
        if isinstance(self._key, int):
            return f"{self._parent.place}[{self._key}]"
        return member(self._parent.place, self._key)

    def error(self, problem: str, fix: str) -> ProgramError:
        return ProgramError(self.place, problem, fix)

    def expected(self, what: str) -> ProgramError:
        return self.error(f"found {brief(self.value)}", f"write {what}")

    def members(self) -> dict[str, Node]:
        if not isinstance(self.value, Mapping):
            raise self.expected("an object, {...}")
        if isinstance(self.value, _Duplicated):
            place = member(self.place, self.value.key)
            raise ProgramError(place, "duplicate key", "remove or rename one of the two")
        return {
            Node(key, self._parent, self._key).text(): Node(value, self, key)
            for key, value in self.value.items()
        }

    def fields(self, required: Sequence[str], optional: Sequence[str]) -> dict[str, Node]:
        """The members of an object that has only these fields. A null optional one is absent."""
        members = self.members()
        known = (*required, *optional, "extensions")
        for key, node in members.items():
            if key not in known:
                fix = f"{choose_from(key, known)} (your own data goes in 'extensions')"
                raise node.error(f"unknown field {brief(key)}", fix)
        for key in required:
            if key not in members:
                raise ProgramError(member(self.place, key), "missing field", f"add {key!r}")
        return {k: node for k, node in members.items() if node.value is not None or k in required}

    def items(self, what: str, counts: Collection[int] | None = None) -> Iterator[Node]:
        if not isinstance(self.value, (list, tuple)) or (counts and len(self.value) not in counts):
            raise self.expected(what)
        return (Node(value, self, index) for index, value in enumerate(self.value))

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.expected("text in quotes")
        try:
            self.value.encode()
        except UnicodeEncodeError:
            raise self.error("the text has half of a surrogate pair", "retype it") from None
        return self.value

    def name(self) -> str:
        if not self.text().strip() or len(self.value) > MAX_NAME_CHARS:
            raise self.expected(f"a name of 1 to {MAX_NAME_CHARS} characters")
        return self.text()

    def choice(self, valid: Collection[str], what: str) -> str:
        if not isinstance(self.value, str) or self.value not in valid:
            raise self.error(f"unknown {what} {brief(self.value)}", choose_from(self.value, valid))
        return self.value

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.expected("true or false")
        return self.value

    def number(self) -> float:
        if isinstance(self.value, bool) or not isinstance(self.value, (int, float)):
            raise self.expected("a number")
        if not abs(self.value) < 1e308:
            shown = "NaN" if self.value != self.value else brief(self.value)
            raise self.error(f"found {shown}", "write a finite number")
        return float(self.value)

    def free_object(self, depth: int = 1) -> Mapping[str, Any]:
        """An object of any JSON at all, frozen."""
        return FrozenMap({key: node._free(depth + 1) for key, node in self.members().items()})

    def _free(self, depth: int) -> Any:
        value = self.value
        if isinstance(value, str):
            return self.text()
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            return value if isfinite(value) else self.number()
        if depth > MAX_DEPTH:
            raise self.error(f"nested more than {MAX_DEPTH} levels deep", "flatten it")
        if isinstance(value, Mapping):
            return self.free_object(depth)
        return tuple(node._free(depth + 1) for node in self.items("a JSON value"))

"""Programs as text and as files."""

from __future__ import annotations

import json
import os
from typing import Any

from .errors import ProgramError
from .limits import MAX_BYTES, MAX_DEPTH
from .nodes import keep_duplicates
from .program import Program
from .reading import from_dict
from .writing import to_dict

__all__ = ["dumps", "load", "loads", "save", "schema"]


def load(path: str | os.PathLike[str]) -> Program:
    """Read and validate a file. Raises `ProgramError`, also when it cannot be opened."""
    source = os.fspath(path)
    try:
        with open(source, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            return loads(file.read(MAX_BYTES + 1))
    except OSError as error:
        problem = f"cannot read it ({error.strerror})"
        raise ProgramError("", problem, "give the path of a program file", source) from error
    except ProgramError as error:
        raise ProgramError(error.place, error.problem, error.fix, source) from None


def loads(text: str | bytes) -> Program:
    """Parse and validate JSON text."""
    _check_size(len(text))
    if isinstance(text, str):
        text = text.removeprefix("\ufeff")
    try:
        data = json.loads(text, object_pairs_hook=keep_duplicates)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise ProgramError("", "it is empty", "start one with `effect-spec new`") from None
        rest = error.doc[error.pos : error.pos + 12]
        found = f"at {rest!r}" if rest else "where the text is cut off"
        raise ProgramError(
            "",
            f"not JSON at line {error.lineno}, column {error.colno}, {found} ({error.msg})",
            "JSON takes straight double quotes, and no comments, code fences or trailing commas",
        ) from None
    except UnicodeDecodeError as error:
        problem = f"not UTF-8 text (byte {error.start})"
        raise ProgramError("", problem, "save it as JSON in UTF-8") from None
    except RecursionError:
        raise ProgramError("", f"nested more than {MAX_DEPTH} levels deep", "flatten it") from None
    except ValueError:
        raise ProgramError("", "a number has thousands of digits", "shorten it") from None
    return from_dict(data)


def dumps(program: Program) -> str:
    """Validate a program and write it as JSON, one frame a line. Numbers survive exactly."""
    data = to_dict(program)
    from_dict(data)
    text = _layout(data, "") + "\n"
    _check_size(len(text.encode()))
    return text


def save(program: Program, path: str | os.PathLike[str]) -> None:
    """Validate a program and write it in UTF-8. A failure leaves an existing file as it was."""
    from .outputs import write_atomically

    write_atomically(path, dumps(program))


def schema() -> dict[str, Any]:
    """The format's JSON Schema."""
    from importlib.resources import files

    return dict(json.loads(files("effect_spec").joinpath("schema.json").read_bytes()))


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        problem = f"larger than the limit of {MAX_BYTES >> 20} MiB"
        raise ProgramError("", problem, "keep fewer track frames, or less in 'extensions'")


_inline = json.JSONEncoder(ensure_ascii=False).encode


def _layout(value: Any, indent: str, key: str = "") -> str:
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{_inline(k)}: {_layout(v, inner, k)}" for k, v in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and key in ("stages", "track", "parts"):
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return _inline(value)

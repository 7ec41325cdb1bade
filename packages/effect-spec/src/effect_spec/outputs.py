"""Output files, for every package: checked before the work, and replaced in one step after it.

A failure is a `ProgramError`, unless the caller gives its own `error` class.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import ProgramError

__all__ = ["check_output", "replacing", "write_atomically"]

_WRITABLE = "name a file in a folder that exists and is writable"


def _failure(problem: str, fix: str, error: type[Exception] | None) -> Exception:
    failure = ProgramError("", problem, fix)
    return error(str(failure)) if error else failure


def _check_unprotected(target: Path, error: type[Exception] | None) -> None:
    """A rename needs only the folder's permission, and would pass over the file's."""
    if target.is_file() and not os.access(target, os.W_OK):
        fix = "give the output another name, or make that file writable"
        raise _failure(f"cannot write {target} (it is read-only)", fix, error)


def check_output(
    path: str | os.PathLike[str],
    *suffixes: str,
    inputs: Iterable[str | os.PathLike[str] | None] = (),
    error: type[Exception] | None = None,
) -> None:
    """Raise unless the file can be written and is none of `inputs`, under any name or link.

    With `suffixes` it must be a plain file with one of them. Without, a pipe will also do.
    """
    target, cannot = Path(path), f"cannot write {path}"
    if suffixes and target.suffix.lower() not in suffixes:
        raise _failure(cannot, f"its name must end in {' or '.join(suffixes)}", error)
    try:
        exists, folder = target.exists(), Path(os.path.realpath(target)).parent
        if exists and not target.is_file():
            usable = not suffixes and not target.is_dir()
        else:
            usable = folder.is_dir() and os.access(folder, os.W_OK)
        taken = exists and any(p and Path(p).exists() and target.samefile(p) for p in inputs)
    except OSError as cause:
        raise _failure(f"{cannot} ({cause.strerror})", _WRITABLE, error) from cause
    if not usable:
        raise _failure(cannot, _WRITABLE, error)
    if taken:
        fix = "give the output another name"
        raise _failure(f"{path} is also an input and would be lost", fix, error)
    _check_unprotected(target, error)


@contextmanager
def replacing(path: str | os.PathLike[str], error: type[Exception] | None = None) -> Iterator[Path]:
    """A scratch file of the same name, which takes the place of `path` if the block succeeds.

    The old file's permissions, and any link to it, are kept.
    """
    from tempfile import TemporaryDirectory

    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # A pipe or a device has nothing to replace.
            yield target
            return
        _check_unprotected(target, error)
        real = Path(os.path.realpath(target))
        with TemporaryDirectory(prefix=".partial-", dir=real.parent) as folder:
            scratch = Path(folder, target.name)
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            if real.exists():
                scratch.chmod(real.stat().st_mode)
            scratch.replace(real)
    except OSError as cause:
        problem = f"cannot write {path} ({cause.strerror or cause})"
        raise _failure(problem, _WRITABLE, error) from cause


def write_atomically(
    path: str | os.PathLike[str], content: str | bytes, error: type[Exception] | None = None
) -> None:
    """A kill at any moment leaves the old file or the new one. Text is written as UTF-8."""
    with replacing(path, error) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)

"""Output files: checked before the work, and replaced in one step after it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pewam_control.protocols import SetupError

__all__ = ["check_output", "replacing"]


def check_output(path: str | os.PathLike[str], *suffixes: str) -> None:
    target = Path(path)
    if target.suffix.lower() not in suffixes:
        raise SetupError(f"cannot write {target}: its name must end in {' or '.join(suffixes)}")
    if target.exists() and not target.is_file():
        raise SetupError(f"cannot write {target}: it is not a plain file; choose another name")
    folder = target.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise SetupError(f"cannot write {target}: name a folder that exists and is writable")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block ends without an error."""
    target = Path(path).resolve()
    partial = target.with_name(f".{os.urandom(6).hex()}.partial{Path(path).suffix.lower()}")
    try:
        yield partial
        partial.replace(target)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)

"""Output files, which are checked before the work and appear only once complete."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from effect_perception.errors import InputError

__all__ = ["check_output", "staged"]


def check_output(path: Path, suffixes: tuple[str, ...], *inputs: Path | None) -> None:
    target = path.resolve()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}. Give a name that ends in {' or '.join(suffixes)}.")
    if any(source and source.resolve() == target for source in inputs):
        raise InputError(f"{path} is also an input. Give the output another name.")
    if target.is_dir() or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}. Name a file in a writable folder that exists.")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A file of the same name in a scratch folder, moved into place if the block succeeds."""
    target = path.resolve()
    try:
        with TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Check the disk.") from error

"""Output files, checked before the work."""

import os
from pathlib import Path

from pewam_model import ModelError

__all__ = ["check_output"]


def check_output(path: Path, *suffixes: str) -> None:
    writable = path.parent.is_dir() and os.access(path.parent, os.W_OK) and not path.is_dir()
    if path.suffix not in suffixes or not writable:
        raise ModelError(
            f"cannot write {path}: give a name ending in {' or '.join(suffixes)}, in a folder "
            "that exists and is writable"
        )

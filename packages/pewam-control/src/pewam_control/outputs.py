"""`effect_spec.outputs`, raising this package's error."""

import os
from functools import partial
from pathlib import Path

from effect_spec import outputs

from pewam_control.protocols import SetupError

__all__ = ["check_new", "check_output", "replacing", "write_atomically"]

check_output = partial(outputs.check_output, error=SetupError)
replacing = partial(outputs.replacing, error=SetupError)
write_atomically = partial(outputs.write_atomically, error=SetupError)


def check_new(*paths: Path | None, replace: bool) -> None:
    """For a command's recordings. What a person or a real arm did cannot be made again."""
    for path in paths:
        if path and not replace and os.path.lexists(path):
            raise SetupError(f"{path} exists; pass --replace to overwrite it")

"""`effect_spec.outputs`, raising this package's error."""

from functools import partial
from pathlib import Path

from effect_spec import outputs

from pewam_model import ModelError

__all__ = ["check_output", "write_atomically"]

check_output = partial(outputs.check_output, error=ModelError)


def write_atomically(path: Path, content: bytes) -> None:
    """A kill at any moment leaves the old file or the new one."""
    with outputs.replacing(path, ModelError) as scratch:
        scratch.write_bytes(content)

"""The example programs that are installed with the package."""

import argparse
from pathlib import Path

__all__ = ["example_names", "example_path"]

# In the repository this is a link to examples/. A wheel holds the files themselves.
_FOLDER = Path(__file__).parent / "examples"


def example_names() -> str:
    return ", ".join(sorted(path.stem for path in _FOLDER.glob("*.json")))


def example_path(name: str) -> Path:
    """The file of an example such as "cup". Raises `ArgumentTypeError` if there is none."""
    for path in _FOLDER.glob("*.json"):
        if name in (path.stem, path.name):
            return path
    fix = (
        f"choose from {example_names()}"
        if example_names()
        else "name a file in the repository's examples/"
    )
    raise argparse.ArgumentTypeError(f"there is no example {name!r}; {fix}")

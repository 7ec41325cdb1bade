"""The example programs that are installed with the package."""

import argparse
from pathlib import Path

__all__ = ["add_program_source", "example_path"]

# In the repository this is a link to examples/. A wheel holds the files themselves.
_FOLDER = Path(__file__).parent / "examples"


def _names() -> str:
    return ", ".join(sorted(path.stem for path in _FOLDER.glob("*.json")))


def example_path(name: str) -> Path:
    """The file of an example such as "cup". Raises `ArgumentTypeError` if there is none."""
    for path in _FOLDER.glob("*.json"):
        if name in (path.stem, path.name):
            return path
    fix = f"choose from {_names()}" if _names() else "name a file in the repository's examples/"
    raise argparse.ArgumentTypeError(f"there is no example {name!r}; {fix}")


def add_program_source(parser: argparse.ArgumentParser, argument: str) -> None:
    """Require either a file, as `argument`, or `--example`. Each is parsed to a path."""
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    count = None if argument.startswith("-") else "?"
    add(argument, nargs=count, type=Path, metavar="FILE", help="the effect program")
    add("--example", type=example_path, metavar="NAME", help=f"a built-in one: {_names()}")

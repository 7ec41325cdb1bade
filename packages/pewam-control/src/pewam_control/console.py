"""What this package's commands share: bad usage as an exception, and printing that cannot fail."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

__all__ = ["Parser", "UsageError", "add_clicks", "refuse", "say"]


class UsageError(Exception):
    pass


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see --help)")


def add_clicks(parser: argparse.ArgumentParser) -> None:
    """`camera_scene.clicks_of` reads what this parses."""
    text = "a pixel on an entity that the cameras cannot tell from another thing"
    names = ("NAME", "X", "Y")
    parser.add_argument("--click", nargs=3, action="append", default=[], metavar=names, help=text)


def say(text: str, *, problem: bool = False) -> None:
    """An entity's name may hold characters that the terminal's encoding lacks."""
    stream = sys.stderr if problem else sys.stdout
    text = text.encode(stream.encoding, "backslashreplace").decode(stream.encoding)
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # As under `| head`. The exit code still gives the result.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def refuse(command: str, error: Exception, words: Sequence[str]) -> int:
    """Report bad input or set-up, and give the exit code for it."""
    say(f"{command}: error: {error}", problem=True)
    if "--json" in words:
        say(json.dumps({"success": False, "error": str(error)}))
    return 2

"""What the commands of every package share: how they parse, print and refuse."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

__all__ = ["Parser", "UsageError", "refuse", "say", "within"]


class UsageError(Exception):
    """A command was given arguments that it cannot act on."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__("; ".join(filter(None, (problem, fix))))
        self.problem, self.fix = problem, fix


class Parser(argparse.ArgumentParser):
    """Raises `UsageError` where argparse would exit, so that `--json` can report it."""

    def __init__(self, **options: Any) -> None:
        # A prefix such as --js would be accepted here and missed by `refuse`.
        super().__init__(allow_abbrev=False, **options)
        # Older Pythons take -1e-3 for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def print_help(self, file: Any = None) -> None:
        if file is None:
            say(self.format_help().rstrip("\n"))
        else:
            super().print_help(file)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, f"see `{self.prog} --help`")


def within(least: float, most: float, unit: str = "") -> Callable[[str], float]:
    """An option's `type`: a number in this range, which is a whole one if `least` is an int."""
    kind = type(least)
    noun = "a whole number" if kind is int else "a number"

    def number(text: str) -> float:
        try:
            if least <= (value := kind(text)) <= most:
                return value
        except ValueError:
            pass
        span = f"from {least:.12g} to {most:.12g} {unit}".rstrip()
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} {span}")

    return number


def say(text: str, *, problem: bool = False) -> None:
    """Print, even if the terminal's encoding lacks a character or the reader has gone.

    If standard output cannot take the result, as on a full disk, this says so and exits with 2.
    """
    stream = sys.stderr if problem else sys.stdout
    if stream is None:  # It was closed before the command began.
        return
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # After a broken pipe, as under `| head`, the exit code still gives the result.
        if not (problem or isinstance(error, BrokenPipeError)):
            cause = f"cannot write to standard output ({error.strerror})"
            say(f"error: {cause}; free some space, or send it elsewhere", problem=True)
            raise SystemExit(2) from None


def refuse(command: str, error: object, words: Sequence[str], code: int = 2) -> int:
    """Report why a command gave no result, and return its exit code."""
    say(f"{command}: error: {error}", problem=True)
    if "--json" in words:
        say(json.dumps({"success": False, "error": str(error)}))
    return code

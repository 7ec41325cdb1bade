"""The `effect-spec` command. It exits 0 on success and 2 on bad input."""

from __future__ import annotations

import io
import json
import os
import sys
from collections.abc import Sequence

from ..errors import ProgramError
from . import commands
from .arguments import parser

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments = parser().parse_args(words)
        report: commands.Report = getattr(commands, arguments.command)(arguments)
    except ProgramError as error:
        report = commands.Report({"error": commands.as_json(error)}, notes=[f"error: {error}"])
    for note in report.notes:
        print(f"effect-spec: {note}", file=sys.stderr)
    try:
        if output := json.dumps(report.data) if "--json" in words else report.text:
            print(output.rstrip("\n"), flush=True)
    except BrokenPipeError:  # as after `| head`; Python would flush again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 2 if "error" in report.data else 0

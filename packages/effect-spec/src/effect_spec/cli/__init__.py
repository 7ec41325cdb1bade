"""The `effect-spec` command. It exits 0 on success and 2 on bad input."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Sequence

from ..console import UsageError, say
from ..errors import ProgramError
from . import commands
from .arguments import parser

__all__ = ["main"]


def _refusal(error: ProgramError) -> commands.Report:
    return commands.Report({"error": commands.as_json(error)}, notes=[f"error: {error}"])


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments = parser().parse_args(words)
        report: commands.Report = getattr(commands, arguments.command)(arguments)
    except UsageError as error:
        report = _refusal(ProgramError("", error.problem, error.fix))
    except ProgramError as error:
        report = _refusal(error)
    for note in report.notes:
        say(f"effect-spec: {note}", problem=True)
    if output := json.dumps(report.data) if "--json" in words else report.text:
        say(output.rstrip("\n"))
    return 2 if "error" in report.data else 0

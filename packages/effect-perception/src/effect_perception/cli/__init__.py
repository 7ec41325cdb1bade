"""The `effect-perception` command. It imports nothing heavy, so that --help is quick."""

import json
import sys
from collections.abc import Sequence

from effect_spec import ProgramError
from effect_spec.console import UsageError, refuse, say

from effect_perception.cli.arguments import parser
from effect_perception.errors import InputError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        args = parser().parse_args(words)
        if args.command == "record":
            from effect_perception.cli.record import record as command
        else:
            from effect_perception.cli.compile import compile_file as command
        result, text = command(args)
    except (UsageError, InputError, ProgramError) as error:
        return refuse("effect-perception", error, words)
    except KeyboardInterrupt:
        return refuse("effect-perception", "interrupted", words, 1)
    if not result["success"]:
        say(f"effect-perception: {text}", problem=True)
    if args.json or result["success"]:
        say(json.dumps(result) if args.json else text)
    return 0 if result["success"] else 1

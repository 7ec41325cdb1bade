"""The `effect-perception` command. It imports nothing heavy, so that --help is quick."""

import json
import sys
from collections.abc import Sequence

from effect_perception.cli.arguments import parser

__all__ = ["main"]


def _say(text: str, *, problem: bool = False) -> None:
    stream = sys.stderr if problem else sys.stdout
    print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)


def main(argv: Sequence[str] | None = None) -> int:
    from effect_spec import ProgramError

    from effect_perception.errors import InputError

    words = list(sys.argv[1:] if argv is None else argv)
    try:
        args = parser().parse_args(words)
        if args.command == "record":
            from effect_perception.cli.record import record as command
        else:
            from effect_perception.cli.compile import compile_file as command
        result, text = command(args)
        code = 0 if result["success"] else 1
    except (InputError, ProgramError) as error:
        result, text, code = {"success": False, "error": str(error)}, f"error: {error}", 2
    except KeyboardInterrupt:
        result, text, code = {"success": False, "error": "interrupted"}, "interrupted", 1
    if code:
        _say(f"effect-perception: {text}", problem=True)
    if "--json" in words:
        _say(json.dumps(result))
    elif not code:
        _say(text)
    return code

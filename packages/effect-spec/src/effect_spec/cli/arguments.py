"""The command line's grammar."""

from __future__ import annotations

import argparse
from typing import Any

from ..console import Parser
from ..program import SHAPES

__all__ = ["parser"]


class _Edit(argparse.Action):
    """Collects edits in the order in which they are typed."""

    def __call__(self, _: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        namespace.edits = [*namespace.edits, (self.dest, values)]


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        problem = f"{word!r} is not a number such as 0.05 (a FILE goes before the options)"
        raise argparse.ArgumentTypeError(problem) from None


_XYZ: dict[str, Any] = {"type": _number, "nargs": "+", "metavar": ("X Y", "Z")}
_DEGREES: dict[str, Any] = {"type": _number, "metavar": "DEGREES"}


def parser() -> argparse.ArgumentParser:
    root = Parser(prog="effect-spec", description="Check, edit, write and draw effect programs.")
    group = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, does: str, output: str = "") -> argparse.ArgumentParser:
        sub = group.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.")
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        if output:
            about = f"the {output} to write (default: standard output)"
            sub.add_argument("-o", "--output", metavar="OUT", help=about)
        return sub

    command("validate", "check programs").add_argument("files", nargs="+", metavar="FILE")
    command("show", "summarise a program").add_argument("file", metavar="FILE")
    _edit(command("edit", "write an edited copy of a program", "new file"))
    _new(command("new", "write a pick-and-place or a push from a few numbers", "file"))
    command("view", "draw a program", ".svg or .html file").add_argument("file", metavar="FILE")
    command("schema", "print the format's JSON Schema", "file")
    return root


def _edit(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("file", metavar="FILE")
    about = "the stage to edit, from 0 (default: the last; for --drop-track, all)"
    sub.add_argument("--stage", type=int, metavar="N", help=about)
    sub.set_defaults(edits=[])
    group = sub.add_argument_group(
        "edits", "Made in the order given, in metres (pixels in an image) and counter-clockwise."
    )
    edits: list[tuple[str, dict[str, Any], str]] = [
        ("shift-terminal", _XYZ, "end the stage this far away"),
        ("turn-terminal", _DEGREES, "end the stage turned about the vertical, or its hinge"),
        ("rotate-contact", _DEGREES, "turn the grasp about the vertical"),
        ("move-contact", _XYZ, "move the grasp"),
        ("translate", _XYZ, "shift the whole program"),
        ("rotate", _DEGREES, "turn the whole program about the frame's z axis"),
        ("frame", {"choices": ("base", "table")}, "say which frame the coordinates are now in"),
        ("reverse", {"nargs": 0}, "put everything back"),
        ("drop-track", {"nargs": 0}, "keep only the terminal"),
        ("select-stages", {"type": int, "nargs": "+", "metavar": "N"}, "keep these stages"),
        ("chain", {"nargs": "+", "metavar": "FILE"}, "run these programs afterwards"),
    ]
    for name, options, does in edits:
        group.add_argument(f"--{name}", action=_Edit, help=does, **options)


def _new(sub: argparse.ArgumentParser) -> None:
    sub.epilog = "Lengths are metres in the robot's base frame, with the table at z = 0."
    add = sub.add_argument
    kinds = ("pick-and-place", "push")
    add("kind", nargs="?", choices=kinds, default=kinds[0], help="default: pick-and-place")
    add("--from", dest="start", required=True, help="the centre of its underside", **_XYZ)
    add("--to", dest="end", required=True, help="the same at the end; a z adds a shelf", **_XYZ)
    add("--size", type=_number, nargs=3, metavar=("X", "Y", "Z"), help="default: a 0.04 cube")
    add("--shape", choices=SHAPES, help="default: box")
    add("--entity", metavar="NAME", help="default: object")
    add("--yaw", help="its turn at the start (default: 0; in a push, facing its way)", **_DEGREES)
    add("--turn", help="how far it turns while carried (default: 0)", **_DEGREES)
    add("--lift", type=_number, metavar="M", help="clearance while carried (default: 0.08)")

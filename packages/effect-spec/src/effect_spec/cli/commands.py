"""One function for each command."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import drawing, edits, files, summary, templates
from ..errors import ProgramError
from ..outputs import check_output, write_atomically
from ..program import Program
from ..writing import to_dict

__all__ = ["Report", "as_json", "edit", "new", "schema", "show", "validate", "view"]

_STAGE_EDITS = ("shift_terminal", "turn_terminal", "rotate_contact", "move_contact", "drop_track")


class Report(NamedTuple):
    """What to print: `data` under --json or else `text`, and `notes` on standard error."""

    data: dict[str, Any]
    text: str = ""
    notes: Sequence[str] = ()


def as_json(error: ProgramError) -> dict[str, str]:
    parts = {"file": error.source, "place": error.place, "problem": error.problem}
    return {**parts, "fix": error.fix, "message": str(error)}


def validate(arguments: Namespace) -> Report:
    results: list[dict[str, Any]] = []
    notes = []
    for path in arguments.files:
        try:
            found = summary.warnings(files.load(path))
        except ProgramError as error:
            results.append({"file": path, "valid": False, "error": as_json(error)})
            notes.append(f"error: {error}")
        else:
            results.append({"file": path, "valid": True, "warnings": found})
            notes += [f"warning: {path}: {warning}" for warning in found]
    errors = [result["error"] for result in results if not result["valid"]]
    data = {"valid": not errors, "files": results, **({"error": errors[0]} if errors else {})}
    return Report(data, "\n".join(f"{r['file']}: valid" for r in results if r["valid"]), notes)


def show(arguments: Namespace) -> Report:
    program = files.load(arguments.file)
    data = summary.facts(program)
    return Report(data, summary.describe(program), [f"warning: {w}" for w in data["warnings"]])


def edit(arguments: Namespace) -> Report:
    if not arguments.edits:
        raise ProgramError("", "no edit was given", "see `effect-spec edit --help`")
    if arguments.stage is not None and not any(name in _STAGE_EDITS for name, _ in arguments.edits):
        fix = "leave it out, or use --select-stages first"
        raise ProgramError("", "--stage has no bearing on these edits", fix)
    chained = [path for name, paths in arguments.edits if name == "chain" for path in paths]
    _check_output(arguments.output, [arguments.file, *chained])
    program = files.load(arguments.file)
    for name, value in arguments.edits:
        program = _apply(program, name, value, arguments.stage)
    return _deliver_program(program, arguments.output)


def new(arguments: Namespace) -> Report:
    _check_output(arguments.output, [])
    names = ("size", "shape", "entity", "yaw", "turn", "lift")
    options = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if arguments.kind != "push":
        program = templates.pick_and_place(arguments.start, arguments.end, **options)
    elif options.keys() & {"turn", "lift"}:
        raise ProgramError("", "a push has no --turn or --lift", "use pick-and-place")
    else:
        program = templates.push(arguments.start, arguments.end, **options)
    return _deliver_program(program, arguments.output)


def view(arguments: Namespace) -> Report:
    _check_output(arguments.output, [arguments.file])
    suffix = Path(arguments.output).suffix.lower() if arguments.output else ".svg"
    if suffix not in (".svg", ".html", ".htm"):
        raise ProgramError("", f"cannot draw to {arguments.output!r}", "end it in .svg or .html")
    text = (drawing.svg if suffix == ".svg" else drawing.html)(files.load(arguments.file))
    return _deliver(text, arguments.output) or Report({"svg": text}, text)


def schema(arguments: Namespace) -> Report:
    _check_output(arguments.output, [])
    data = files.schema()
    text = json.dumps(data, indent=2) + "\n"
    return _deliver(text, arguments.output) or Report(data, text)


def _apply(program: Program, name: str, value: Any, stage: int | None) -> Program:
    if name == "chain":
        return edits.chain(program, *map(files.load, value))
    if name == "select_stages":
        return edits.select_stages(program, value)
    if name == "reverse":
        return edits.reverse(program)
    if name == "drop_track":
        return edits.drop_track(program, stage)
    if keyword := {"translate": "offset", "rotate": "degrees", "frame": "frame"}.get(name):
        return edits.transform(program, **{keyword: value})
    edited: Program = getattr(edits, name)(program, value, -1 if stage is None else stage)
    return edited


def _check_output(output: str | None, inputs: Sequence[str]) -> None:
    if output is not None:
        check_output(output, inputs=inputs)


def _deliver(text: str, output: str | None) -> Report | None:
    if output is None:
        return None
    write_atomically(output, text)
    return Report({"output": output}, f"wrote {output}")


def _deliver_program(program: Program, output: str | None) -> Report:
    text, found = files.dumps(program), summary.warnings(program)
    report = _deliver(text, output) or Report({"program": to_dict(program)}, text)
    return Report({**report.data, "warnings": found}, report.text, [f"warning: {w}" for w in found])

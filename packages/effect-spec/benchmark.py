"""Prints the CPU time of effect-spec's main operations: `python benchmark.py`."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from statistics import median
from time import process_time

import effect_spec
from effect_spec import drawing, edits, limits, templates

_TIMED = "from time import process_time as t; s = t(); {}; print(t() - s)"


def _time(label: str, call: Callable[..., object], *arguments: object) -> None:
    times = []
    for _ in range(3):
        start = process_time()
        with suppress(effect_spec.ProgramError):
            call(*arguments)
        times.append(process_time() - start)
    print(f"{label:28} {median(times) * 1000:8.1f} ms")


def main() -> None:
    for line in ("import effect_spec", "from effect_spec import load"):
        command = [sys.executable, "-c", _TIMED.format(line)]
        runs = [float(subprocess.check_output(command)) for _ in range(21)]
        print(f"{line:28} {median(runs) * 1000:8.1f} ms")
    short = templates.pick_and_place((0.4, -0.2), (0.5, 0.2))
    (stage,) = short.stages
    for count in (100, 1000, 10_000):
        track = tuple(stage.track[i * len(stage.track) // count] for i in range(count))
        program = replace(short, stages=(replace(stage, track=track),))
        _time(f"loads, {count} frames", effect_spec.loads, effect_spec.dumps(program))
        _time(f"dumps, {count} frames", effect_spec.dumps, program)
        _time(f"shift, {count} frames", edits.shift_terminal, program, (0.1, 0, 0))
        _time(f"svg, {count} frames", drawing.svg, program)
    _time("refuse: too large", effect_spec.loads, b" " * (limits.MAX_BYTES + 1))
    _time("refuse: too deep", effect_spec.loads, b"[" * 10**6)


if __name__ == "__main__":
    main()

"""CPU time and peak memory of `effect-perception compile` and the live tracker, as input grows.

    uv run --group bench python benchmarks/perception.py [compile] [live]

It prints Markdown. The recordings are rendered, and each figure comes from a fresh process.
"""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

from scaling import cell, measure

COMPILED = ((10, 1), (10, 10), (100, 1))
"""Seconds of recording, and objects prompted."""
TRACKED = (3, 30)
MODES = {"RGB-D": (), "RGB": ("--no-depth", "--table-z", "0")}


def film(folder: Path, seconds: int, count: int) -> None:
    """A hand carries one cube, in front of rows of cubes in other colours."""
    from colorsys import hsv_to_rgb
    from dataclasses import replace

    from effect_spec import Entity, save, templates
    from pewam_bench.recordings.film import Film

    program = templates.pick_and_place((0.6, -0.1), (0.6, 0.1), lift=0.04)
    corners, entities = program.entities["object"].keypoints, {}
    for i in range(count):
        x, y = (-0.1 - 0.09 * (i // 8), 0.08 * (i % 8) - 0.18) if i else (0, 0)
        colour = hsv_to_rgb(i * 0.38 % 1, 1 - 0.3 * (i % 2), 0.9)
        moved = tuple((a + x, b + y, c) for a, b, c in corners)
        entities[f"cube {i}" if i else "object"] = Entity(moved, appearance={"color": colour})
    scene = Film(replace(program, entities=entities), seconds=seconds, seed=1)
    scene.save(folder)
    save(scene.program, folder / "program.json")
    first = next(iter(scene))
    clicks = (("--click", name, *map(str, scene.click(name, first))) for name in entities)
    print(json.dumps([word for click in clicks for word in click]))


def track(folder: Path) -> None:
    """Prints the CPU time to find the entities, and the median of an update."""
    from effect_perception.camera import load_calibration
    from effect_perception.live import Tracker, View
    from effect_perception.sources import open_recording
    from effect_spec import load

    pose, program = load_calibration(folder / "calibration.json"), load(folder / "program.json")
    tracker, times = None, []
    for frame in open_recording(folder):
        start = process_time()
        if tracker:
            tracker.update([View(frame, pose)], frame.time)
        else:
            tracker = Tracker(program, [View(frame, pose)])
        times.append(process_time() - start)
    print(times[0], median(times[1:]))


def filmed(scratch: str, seconds: int, count: int) -> tuple[Path, list[str]]:
    folder = Path(scratch, f"{seconds}-{count}")
    command = sys.executable, __file__, "--film", folder, str(seconds), str(count)
    return folder, json.loads(subprocess.check_output(command))


def print_compiling(scratch: str) -> None:
    script = str(Path(sysconfig.get_path("scripts"), "effect-perception"))
    print(f"| seconds | objects | {' | '.join(MODES)} |\n|---|---|---|---|")
    for seconds, count in COMPILED:
        folder, clicks = filmed(scratch, seconds, count)
        command = script, "compile", str(folder), "-o", f"{scratch}/out.json", *clicks
        command += "--calibration", str(folder / "calibration.json")
        cells = (cell(measure(*command, *options)[:2]) for options in MODES.values())
        print(f"| {seconds} | {count} | {' | '.join(cells)} |", flush=True)


def print_tracking(scratch: str) -> None:
    print("\n| entities | find | update, median | peak memory |\n|---|---|---|---|")
    for count in TRACKED:
        folder, _ = filmed(scratch, 4, count)
        _, megabytes, output = measure(sys.executable, __file__, "--track", str(folder))
        find, update = (f"{1000 * float(word):,.1f} ms" for word in output.split())
        print(f"| {count} | {find} | {update} | {megabytes:,.0f} MB |", flush=True)


def main(words: list[str]) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with TemporaryDirectory() as scratch:
        for word, table in ("compile", print_compiling), ("live", print_tracking):
            if word in words or not words:
                table(scratch)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--film", folder, seconds, count]:
            film(Path(folder), int(seconds), int(count))
        case ["--track", folder]:
            track(Path(folder))
        case words if set(words) <= {"compile", "live"}:
            main(words)
        case ["-h" | "--help"]:
            print(__doc__)
        case _:
            sys.exit(__doc__)

"""CPU time and peak memory of the commands and Python entry points, as their input grows tenfold.

    uv run --group bench python benchmarks/scaling.py [WORD ...]

It prints Markdown, with only the rows that contain one of the words. Each figure comes from a
fresh process. This one stays small, since a child's peak memory starts from its parent's.
"""

import json
import os
import statistics
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import effect_spec
from effect_spec import Entity, Program, edits, templates

HELP_LIMIT_S = 0.3
SCRIPTS = ("effect-spec", "effect-perception", "pewam-control", "pewam-edit", "pewam-franka")
SCRIPTS += ("pewam-model", "pewam-bench")
AS_DATA = {"frames": 1000, "stages": 100, "entities": 25}
AS_MOTION = {"frames": 1000, "stages": 3, "entities": 20}
COMMANDS = {
    "effect-spec validate IN": AS_DATA,
    "effect-spec show IN": AS_DATA,
    "effect-spec edit IN --shift-terminal 0.02 0 0 --stage 0 -o out.json": AS_DATA,
    "effect-spec view IN -o out.html": AS_DATA,
    "pewam-control --program IN --check": AS_MOTION,
    "pewam-control --program IN --jitter 0.02": AS_MOTION,
    "pewam-bench report IN": {"records": 2000},
}
UNSIZED = ("effect-spec new --from 0.4 0 --to 0.5 0.2", "effect-spec schema")
UNSIZED += ("pewam-franka template", "pewam-bench list")
CALLS = {
    "effect_spec.load": AS_DATA,
    "effect_spec.save": AS_DATA,
    "edits.transform": AS_DATA,
    "edits.reverse": AS_DATA,
    "edits.chain": {"frames": 1000, "stages": 50, "entities": 25},
    "edits.select_stages": AS_DATA,
    "compile_program": AS_MOTION,
    "Episode.save, then load": {"frames": 1000, "entities": 20},
}


def program_of(frames: int = 0, stages: int = 1, entities: int = 1) -> Program:
    """A cube is carried to and fro, in front of rows of loose cubes."""
    there = templates.pick_and_place((0.45, -0.1), (0.45, 0.1), lift=0.04)
    if frames:
        (stage,) = there.stages
        ends = stage.track[-1], *stage.track[-2::-1]

        def between(place: float) -> effect_spec.Keypoints:
            index, share = divmod(place, 1)
            corners = zip(ends[int(index)], ends[int(index) + 1], strict=True)
            return tuple(
                tuple(round(a + share * (b - a), 6) for a, b in zip(p, q, strict=True))
                for p, q in corners
            )

        track = tuple(between(i * (len(ends) - 1) / frames) for i in reversed(range(frames)))
        there = replace(there, stages=(replace(stage, track=track),))
    both = (*there.stages, *edits.reverse(there).stages)
    scene = dict(there.entities)
    for i in range(entities - 1):
        x, y = 0.25 + 0.08 * (i // 20), 0.08 * (i % 20) - 0.65
        corners = scene["object"].keypoints
        scene[f"cube {i}"] = Entity(tuple((a + x, b + y, c) for a, b, c in corners))
    return Program(scene, tuple(both[i % 2] for i in range(stages)))


def write_input(path: str, dimension: str, size: int) -> None:
    if dimension != "records":
        return effect_spec.save(program_of(**{dimension: size}), path)
    setup = {"v": 1, "protocol": "own", "policy": "pewam", "code": "0", "versions": {}, "steps": 9}
    rows = (
        setup | {"cell": str(i % 50), "episode": i // 50, "success": i % 7 > 0} for i in range(size)
    )
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return None


def compiling(program: Program) -> Callable[[], object]:
    """A demonstration with a frame for each of the program's, and a second's rest between moves."""
    import numpy as np
    from effect_perception import Demonstration, Hand, compile_program

    frames = [frame for s in program.stages for frame in (*[s.track[0]] * 20, *s.track, s.terminal)]
    track = np.array(frames + frames[-1:] * 20)
    rate_hz = 20 * max(len(program.stages[0].track) / 100, 1)
    demo = Demonstration(program.entities, {"object": track}, [Hand()] * len(track), rate_hz)
    return partial(compile_program, demo)


def storing(program: Program) -> Callable[[], object]:
    import numpy as np
    from pewam_control.episode import Episode

    steps, rng = max(len(program.stages[0].track), 200), np.random.default_rng(0)
    shapes = {"keypoints": (len(program.entities), 8, 3), "position": (3,), "opening": ()}
    arrays = {name: rng.random((steps, *s)) for name, s in (shapes | {"action": (7,)}).items()}
    episode = Episode(
        program, np.arange(steps), rotation=np.tile(np.eye(3), (steps, 1, 1)), **arrays
    )
    return lambda: (episode.save("out.npz"), Episode.load("out.npz"))


def time_call(name: str, path: str) -> None:
    """Prints the call's own CPU time, without imports or the making of its input."""
    program = effect_spec.load(path)
    prepare = {
        "effect_spec.load": lambda _: partial(effect_spec.load, path),
        "effect_spec.save": lambda p: partial(effect_spec.save, p, "out.json"),
        "edits.transform": lambda p: partial(edits.transform, p, (0.1, 0, 0), 30),
        "edits.reverse": lambda p: partial(edits.reverse, p),
        "edits.chain": lambda p: partial(edits.chain, p, p),
        "edits.select_stages": lambda p: partial(edits.select_stages, p, range(len(p.stages))),
        "compile_program": compiling,
        "Episode.save, then load": storing,
    }
    call = prepare[name](program)
    start = process_time()
    call()
    print(process_time() - start)


def measure(*command: str) -> tuple[float, float, str]:
    """The CPU seconds, peak megabytes and output of a command, which must succeed."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{output}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return usage.ru_utime + usage.ru_stime, megabytes, output


def run(line: str, path: str = "") -> tuple[float, float]:
    script, *words = (path if word == "IN" else word for word in line.split())
    return measure(str(Path(sysconfig.get_path("scripts"), script)), *words)[:2]


def row(label: str, dimension: str, small: int) -> str:
    figures = []
    for size in (small, 10 * small):
        path = f"{dimension}-{size}.json" + "l" * (dimension == "records")
        if not Path(path).exists():
            measure(sys.executable, __file__, "--input", path, dimension, str(size))
        if label in CALLS:
            _, megabytes, output = measure(sys.executable, __file__, "--call", label, path)
            figures.append((float(output), megabytes))
        else:
            figures.append(run(label, path))
    cells = [f"{1000 * seconds:,.0f} ms, {megabytes:.0f} MB" for seconds, megabytes in figures]
    growth = f"{figures[1][0] / figures[0][0]:.1f}"
    return f"| `{label}` | {small} {dimension} | {' | '.join([*cells, growth])} |"


def main(words: list[str]) -> int:
    def wanted(label: str) -> bool:
        return not words or any(word in label for word in words)

    print("| command | CPU time, peak memory |\n|---|---|")
    slow = []
    for line in filter(wanted, [*(f"{script} --help" for script in SCRIPTS), *UNSIZED]):
        seconds, megabytes = map(statistics.median, zip(*map(run, [line] * 3), strict=True))
        print(f"| `{line}` | {1000 * seconds:,.0f} ms, {megabytes:.0f} MB |", flush=True)
        slow += [line] * (line.endswith("--help") and seconds > HELP_LIMIT_S)
    print("\n| what | small input | small | ten times larger | growth in time |")
    print("|---" * 5 + "|")
    for label, sizes in (COMMANDS | CALLS).items():
        for dimension, small in sizes.items():
            if wanted(f"{label} {dimension}"):
                print(row(label, dimension, small), flush=True)
    for line in slow:
        print(f"{line} took over {HELP_LIMIT_S} s", file=sys.stderr)
    return int(bool(slow))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--input", path, dimension, size]:
            write_input(path, dimension, int(size))
        case ["--call", name, path]:
            time_call(name, path)
        case ["-h" | "--help"]:
            print(__doc__)
        case words:
            os.environ["OMP_NUM_THREADS"] = "1"
            with TemporaryDirectory() as folder:
                os.chdir(folder)
                sys.exit(main(words))

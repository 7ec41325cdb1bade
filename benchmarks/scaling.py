"""CPU time and peak memory of the commands and Python entry points, as their input grows tenfold.

    uv run --group bench --group editor python benchmarks/scaling.py [WORD ...]

It prints Markdown, with only the rows that contain one of the words. Each figure comes from a
fresh process. This one stays small, since a child's peak memory starts from its parent's.
"""

import os
import re
import statistics
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

HELP_LIMIT_S = 0.3
SCRIPTS = ("effect-spec", "effect-perception", "pewam-control", "pewam-edit", "pewam-franka")
SCRIPTS += ("pewam-model", "pewam-bench")
UNSIZED = ("effect-spec new --from 0.4 0 --to 0.5 0.2", "effect-spec schema", "pewam-bench list")
UNSIZED += ("pewam-control --example cup", "pewam-franka template", "pewam-franka board OUT.pdf")
UNSIZED += ("pewam-bench video RECORDS --cell 000 --episode 0 -o OUT.mp4",)
IN_A_CELL = tuple(f"pewam-franka {chore}" for chore in ("where", "recover", "close", "open"))
AS_DATA = {"frames": 1000, "stages": 100, "entities": 25}
AS_MOTION = {"frames": 1000, "stages": 3, "entities": 20}
MADE_ONCE = {
    "CORPUS": "pewam-model corpus --effects 64 --workers 1 -o",
    "RECORDS": "pewam-bench run sim-pinch --cell 000 --out",
}
# IN is an input of the given size, N is that size and OUT is a new name.
COMMANDS = {
    "effect-spec validate IN": AS_DATA,
    "effect-spec show IN": AS_DATA,
    "effect-spec edit IN --shift-terminal 0.02 0 0 --stage 0 -o OUT.json": AS_DATA,
    "effect-spec view IN -o OUT.html": AS_DATA,
    "pewam-control --program IN --check": AS_MOTION,
    "pewam-control --program IN --jitter 0.02": AS_MOTION,
    "pewam-control --example stack --max-steps N --video OUT.mp4": {"steps": 15},
    "pewam-model corpus --effects N --workers 1 -o OUT": {"effects": 64},
    "pewam-model import IN --workers 1 -o OUT": {"episodes": 4, "files": 1},
    "pewam-model train --recipe smoke --corpus CORPUS --steps N --no-export -o OUT": {"steps": 50},
    "pewam-model finetune IN --mix CORPUS --steps 10 --workers 1 --no-export -o OUT": {
        "episodes": 4
    },
    "pewam-model export --steps N -o OUT.onnx": {"steps": 1},
    "pewam-model predict IN": {"carries": 3},
    "pewam-bench run sim-pinch --cell 000 --episodes N --workers 1 --out OUT": {"starts": 2},
    "pewam-bench demonstrate sim-pinch --cell 000 --episodes N --workers 1 -o OUT": {"starts": 2},
    "pewam-bench film --seconds N -o OUT": {"seconds": 2},
    "pewam-bench report IN": {"records": 2000},
    "pewam-bench report IN --page OUT.html": {"records": 2000},
}
EDITS = ("shift_terminal", "turn_terminal", "rotate_contact", "move_contact", "transform")
EDITS += ("reverse", "drop_track", "select_stages")
CALLS = {
    "effect_spec.load": AS_DATA,
    "effect_spec.save": AS_DATA,
    **{f"edits.{name}": AS_DATA for name in EDITS},
    "edits.chain": AS_DATA | {"stages": 50},
    "compile_program": AS_MOTION,
    "Episode.save, load": {"frames": 1000, "entities": 20},
    "Layout.jitter": {"cubes": 100},
    "pewam-edit: opening": AS_DATA,
    "pewam-edit: one drag": AS_DATA,
    "solve_hand_eye": {"views": 10},
}
SUFFIXES = {"records": ".jsonl", "carries": ".npz", "episodes": "", "files": ""}
WORKLOADS = (sys.executable, str(Path(__file__).with_name("workloads.py")))
Figure = tuple[float, float]
_numbers = count()


def measure(*command: str) -> tuple[float, float, str]:
    """The CPU seconds, peak megabytes and output of a command, which must finish its work."""
    with TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status and not ("--max-steps" in command and "out of time" in output):
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{output}{errors.read()}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return usage.ru_utime + usage.ru_stime, megabytes, output


def run(line: str) -> tuple[float, float, str]:
    for name, maker in MADE_ONCE.items():
        if name in line and not Path(name).exists():
            measure(*_words(f"{maker} {name}"))
    return measure(*_words(line.replace("OUT", f"out-{next(_numbers)}")))


def _words(line: str) -> list[str]:
    script, *words = line.split()
    return [str(Path(sysconfig.get_path("scripts"), script)), *words]


def median_of_three(line: str) -> Figure:
    seconds, megabytes, _ = zip(*map(run, [line] * 3), strict=True)
    return statistics.median(seconds), statistics.median(megabytes)


def cell(figure: Figure) -> str:
    return f"{1000 * figure[0]:,.0f} ms, {figure[1]:,.0f} MB"


def sized(label: str, dimension: str, size: int) -> Figure:
    path = f"{dimension}-{size}{SUFFIXES.get(dimension, '.json')}"
    if not Path(path).exists():
        measure(*WORKLOADS, "input", path, dimension, str(size))
    if label in CALLS:
        _, megabytes, output = measure(*WORKLOADS, "call", label, path, str(size))
        return float(output.split()[0]), megabytes
    return run(" ".join({"IN": path, "N": str(size)}.get(w, w) for w in label.split()))[:2]


def print_start_up(wanted: Callable[[str], bool]) -> bool:
    """Whether every --help, of each command and subcommand, was within its limit."""
    print("| command | CPU time, peak memory |\n|---|---|")
    slowest = 0.0
    for script in (script for script in SCRIPTS if wanted(f"{script} --help")):
        listing = run(f"{script} --help")[2].partition("\npositional arguments:")[2]
        names = re.findall(r"^ {4}(\w+)\b", listing.partition("\noptions:")[0], re.MULTILINE)
        figure = max(median_of_three(f"{script} {name} --help") for name in ("", *names))
        others = f", or that of its {len(names)} subcommands" * bool(names)
        print(f"| `{script} --help`{others} | {cell(figure)} |", flush=True)
        slowest = max(slowest, figure[0])
    for line in filter(wanted, UNSIZED):
        print(f"| `{line}` | {cell(median_of_three(line))} |", flush=True)
    if chores := list(filter(wanted, IN_A_CELL)):
        print(measure(*WORKLOADS, "cell", sys.executable, __file__, "--rows", *chores)[2], end="")
    return slowest <= HELP_LIMIT_S


def print_growth(rows: dict[str, dict[str, int]], wanted: Callable[[str], bool]) -> None:
    print("\n| what | small input | small | ten times larger | growth in time |")
    print("|---" * 5 + "|")
    for label, sizes in rows.items():
        for number, (dimension, size) in enumerate(sizes.items()):
            if wanted(f"{label} {dimension}"):
                if not number:
                    sized(label, dimension, size)  # Fills the disk's cache and Python's.
                small, large = (sized(label, dimension, n) for n in (size, 10 * size))
                figures = f"{cell(small)} | {cell(large)} | {large[0] / small[0]:.1f}"
                print(f"| `{label}` | {size} {dimension} | {figures} |", flush=True)


def main(words: list[str]) -> str | None:
    def wanted(label: str) -> bool:
        return not words or any(word in label for word in words)

    os.environ["OMP_NUM_THREADS"] = "1"
    # Without bytecode, which users have after their first run, imports take twice as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        quick = print_start_up(wanted)
        print_growth(COMMANDS, wanted)
        print_growth(CALLS, wanted)
    return None if quick else f"a --help took over {HELP_LIMIT_S} s"


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--rows", *lines]:
            for line in lines:
                print(f"| `{line}` | {cell(median_of_three(line))} |")
        case ["-h" | "--help"]:
            print(__doc__)
        case words:
            sys.exit(main(words))

"""The real-arm path, through franky against its protocol simulator, from rendered cameras alone."""

from importlib.util import find_spec
from pathlib import Path

from effect_spec.extras import how_to_install
from pewam_control.protocols import SetupError

from pewam_bench.benchmark import Benchmark, Start, Trial

__all__ = ["BENCHMARKS"]

_CELLS = {
    "cup": ("cup", 0.0, 0.0),
    "tray": ("tray", 0.0, 0.0),
    "bowl": ("bowl", 0.0, 0.0),
    "stack": ("stack", 0.0, 0.0),
    "shift-left": ("tray", 0.1, 0.0),
    "shift-right": ("tray", -0.1, 0.0),
    "push": ("cup", 0.0, 0.05),
}
"""The task, the terminal's shift along y, and the push, in metres."""


def _prepare(demos: Path | None) -> None:
    if demos:
        raise SetupError("These demonstrations are rendered. Leave out --demos.")
    if missing := [
        name for name in ("franky", "franky_sim", "transformers") if not find_spec(name)
    ]:
        fix = how_to_install("pewam-bench[franka]", "bench")
        raise SetupError(f"franka-sim needs {missing[0]}, on Linux x86-64. {fix}")


def _open(start: Start) -> Trial:
    from pewam_bench.franka.trial import FrankaTrial

    return FrankaTrial(start, *_CELLS[start.cell])


BENCHMARKS = (
    Benchmark(
        "franka-sim",
        "Programs from rendered RGB-D demonstrations, through franky against franky-sim.",
        list(_CELLS),
        10,
        _open,
        prepare=_prepare,
        packages=("mujoco", "franky-control", "franky-sim"),
    ),
)

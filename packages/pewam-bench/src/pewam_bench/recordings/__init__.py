"""Programs compiled from rendered recordings of a hand, then run from a moved start."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

from pewam_bench.benchmark import Benchmark, Metrics, Start, Trial

__all__ = ["BENCHMARKS", "KINDS"]

KINDS = {
    **dict.fromkeys(("carton", "can", "bottle", "cup", "mug", "bowl", "tray"), 2),
    **dict.fromkeys(("crate", "packing", "lying"), 2),
    **dict.fromkeys(("drawer", "lid", "door", "pour"), 3),
}
"""How many cells each kind of task has."""
_CELLS = [f"{kind}-{number}" for number in range(3) for kind in KINDS if number < KINDS[kind]]
_ERRORS = ("centre_mm", "terminal_mm", "size_mm", "axis_degrees", "tilt_degrees")


def _open(start: Start, *, depth: bool) -> Trial:
    from pewam_bench.recordings.trial import RecordingTrial

    return RecordingTrial(start, depth=depth)


def _prepare(demos: Path | None) -> None:
    from effect_perception.errors import InputError, require
    from pewam_control.protocols import SetupError

    from pewam_bench.recordings.assets import PACKAGES, asset_path

    if demos:
        raise SetupError("These recordings are rendered. Leave out --demos.")
    try:
        require("transformers", "sam2")
    except InputError as error:
        raise SetupError(str(error)) from error
    for package in PACKAGES:
        asset_path(package)


def _summarize(episodes: Sequence[Metrics]) -> Metrics:
    """Over the objects that gave a program."""
    figures = {"compiled": float(sum("centre_mm" in metrics for metrics in episodes))}
    for key in _ERRORS:
        if values := [metrics[key] for metrics in episodes if key in metrics]:
            figures |= {f"median_{key}": median(values), f"worst_{key}": max(values)}
    return figures


BENCHMARKS = tuple(
    Benchmark(
        f"recording-{name}",
        f"a rendered {what}; the program runs from a start moved 8 cm",
        _CELLS,
        1,
        partial(_open, depth=name == "rgbd"),
        summarize=_summarize,
        prepare=_prepare,
        packages=("mujoco", "transformers", "opencv-python-headless", "metaworld", "robosuite"),
    )
    for name, what in (
        ("rgbd", "RGB-D recording and one prompt"),
        ("rgb", "plain video, one prompt and one size"),
    )
)

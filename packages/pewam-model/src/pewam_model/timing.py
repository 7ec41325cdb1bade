"""Times the ways to run a network against the paper's: eager PyTorch, fp32, 20 Euler steps."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from pewam_model.export.planner import Planner
from pewam_model.network import Network
from pewam_model.recipes import Recipe

__all__ = ["BASELINE", "eager_paths", "median_ms", "training_rates"]

BASELINE = "eager fp32, 20 steps"
_ROUNDS, _ROUND_S = 5, 0.25


def eager_paths(
    network: Network, inputs: Mapping[str, Tensor], device: str
) -> dict[str, Callable[[], object]]:
    """Each goes from inputs in host memory to a plan in host memory, and encodes images once."""
    network.to(device).eval()

    def path(steps: int, *, cached: bool) -> Callable[[], object]:
        planner = Planner(network, steps, cached=cached)
        return torch.inference_mode()(
            lambda: [plan.cpu() for plan in planner(*(t.to(device) for t in inputs.values()))]
        )

    return {
        BASELINE: path(20, cached=False),
        f"{BASELINE}, cached conditioning": path(20, cached=True),
        "eager fp32, 1 step": path(1, cached=False),
    }


def median_ms(paths: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """The paths take turns, so that a busy spell slows them all alike."""
    times: dict[str, list[float]] = {name: [] for name in paths}
    for call in paths.values():
        call()
    for _ in range(_ROUNDS):
        for name, call in paths.items():
            until = time.perf_counter() + _ROUND_S
            while (start := time.perf_counter()) < until:
                call()
                times[name].append(time.perf_counter() - start)
    return {name: round(1000 * statistics.median(values), 2) for name, values in times.items()}


def training_rates(
    corpus: Path, folder: Path, recipe: Recipe, *, loaders: int, compiled: bool = True
) -> dict[str, float]:
    """Windows a second, plainly and tuned, and the largest relative gap between their losses."""
    from pewam_model.training.curves import read_curve
    from pewam_model.training.run import train

    plain = train(corpus, folder / "plain", replace(recipe, precision="fp32"))
    recipe = replace(recipe, precision="tf32")
    tuned = train(corpus, folder / "tuned", recipe, loaders=loaders, compiled=compiled)
    first, second = (read_curve(folder / name, "train/loss") for name in ("plain", "tuned"))
    return {
        "baseline_windows_per_s": plain.windows_per_s or 0.0,
        "tuned_windows_per_s": tuned.windows_per_s or 0.0,
        "loss_gap": round(max(abs(second[step] / loss - 1) for step, loss in first.items()), 5),
    }

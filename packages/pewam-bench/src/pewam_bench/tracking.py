"""Times the live tracker, and measures its error, in closed loop on the `stack` example."""

from contextlib import closing
from dataclasses import dataclass

import effect_spec
import numpy as np
from pewam_control import loop
from pewam_control.bundled import example_path
from pewam_control.camera_scene import CameraScene
from pewam_control.percentiles import median_and_p99
from pewam_control.policies import load_policy
from pewam_control.protocols import SetupError
from pewam_control.sim import Simulation
from pewam_control.sim.watching import Watcher

from pewam_bench.speed import machine
from pewam_bench.tables import Table

__all__ = ["Tracking", "measure_tracking", "tracking_table"]

_JITTER, _PUSH = 0.08, 0.05


@dataclass(frozen=True)
class Tracking:
    """Each measure has its `median` and `p99`."""

    cameras: int
    successes: int
    episodes: int
    find_s: dict[str, float | None]
    update_ms: dict[str, float | None]
    centre_error_mm: dict[str, float | None]


def _errors_mm(scene: CameraScene, simulation: Simulation) -> list[float]:
    """Run to the end. At each step, the error of the entity that the stage moves."""
    errors, names = [], list(scene.program.entities)

    def measure(step: loop.Step) -> None:
        name = scene.program.stages[step.stage].entity
        true = simulation.history[-2].keypoints[names.index(name)]
        errors.append(1e3 * float(np.linalg.norm((step.keypoints[name] - true).mean(0))))

    loop.run(scene.program, scene, scene, load_policy("geometric"), on_step=measure)
    return errors


def measure_tracking(cameras: int, episodes: int) -> Tracking:
    program = effect_spec.load(example_path("stack"))
    successes, finds, updates, errors = 0, [], [], []
    for seed in range(episodes):
        simulation = Simulation(program, seed=seed, jitter=_JITTER, push=_PUSH)
        with closing(Watcher(simulation, seed, cameras)) as watcher:
            try:
                scene = watcher.scene()
            except SetupError as error:
                raise SetupError(f"With seed {seed}: {error}") from error
            errors += _errors_mm(scene, simulation)
        successes += simulation.judge().success
        finds.append(scene.find_s)
        updates += scene.update_ms
    spreads = (median_and_p99(values, 2) for values in (finds, updates, errors))
    return Tracking(cameras, successes, episodes, *spreads)


def tracking_table(results: list[Tracking]) -> Table:
    pair = "{median}, {p99}".format_map
    rows = [
        [
            str(result.cameras),
            f"{result.successes}/{result.episodes}",
            *map(pair, (result.find_s, result.update_ms, result.centre_error_mm)),
        ]
        for result in results
    ]
    columns = ["cameras", "successes", "find, s", "update, ms", "centre error, mm"]
    note = f"Median and p99 for three simulated entities; processor times on {machine()}."
    return Table("Live tracking", columns, rows, note)

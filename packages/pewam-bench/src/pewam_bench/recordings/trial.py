"""One object: filmed, compiled from one click, measured against the truth, and run."""

from functools import cache

import numpy as np
from effect_perception.camera import Image
from effect_perception.recording import Camera, Compiled, Prompt, Sam, compile_recording
from effect_spec import Program
from pewam_control.geometry import Array, Box, norm
from pewam_control.sim import Simulation
from pewam_control.sim.shapes import box_of

from pewam_bench.benchmark import Metrics, Start, compiled_once
from pewam_bench.compiling import refusal_is_no_program
from pewam_bench.pinch.trial import SimulatedTrial
from pewam_bench.recordings import KINDS
from pewam_bench.recordings.film import Film
from pewam_bench.recordings.scenes import scenario

__all__ = ["RecordingTrial", "errors_of", "film_of"]

_JITTER = 0.08
_sam = cache(Sam)


def film_of(cell: str, dev: bool) -> Film:
    kind, _, number = cell.partition("-")
    rng = np.random.default_rng([dev, KINDS.index(kind), int(number)])
    return Film(*scenario(kind, int(number), rng), seed=int(rng.integers(1 << 30)))


def errors_of(film: Film, compiled: Compiled) -> Metrics:
    """In millimetres. The centre's error is its median over the frames in which it moves."""
    name = film.program.stages[0].entity
    true, found = film.truth(name), compiled.tracks[name]
    moving = norm(np.gradient(true.mean(1), axis=0)) > 1e-4
    sizes = [np.sort(2 * box_of(track[0]).half) for track in (true, found)]
    terminal = np.mean(compiled.program.stages[-1].terminal, axis=0)
    return {
        "centre_mm": 1000 * float(np.median(norm(true.mean(1) - found.mean(1))[moving])),
        "terminal_mm": 1000 * float(norm(terminal - true[-1].mean(0))),
        "size_mm": 1000 * float(np.abs(sizes[0] - sizes[1]).max()),
    }


@compiled_once
def _compiled(cell: str, dev: bool, depth: bool) -> tuple[Program, Program, Metrics]:
    film = film_of(cell, dev)
    frames, name = list(film), film.program.stages[0].entity
    prompts = {name: Prompt((film.click(name, frames[0]),))}
    images = frames if depth else [Image(frame.color, frame.time) for frame in frames]
    camera = Camera(film.base_from_camera)
    if not depth:
        camera = Camera(film.base_from_camera, frames[0].intrinsics, film.program.table_height)
    with refusal_is_no_program():
        compiled = compile_recording(images, prompts, camera, segmenter=_sam)
    return film.program, compiled.program, errors_of(film, compiled)


class _Perceived:
    """The compiled boxes, errors and all, riding on the true bodies nearest to them."""

    def __init__(self, simulation: Simulation, program: Program) -> None:
        self._simulation, self._riders = simulation, {}
        bodies = {name: box_of(e.keypoints) for name, e in simulation.program.entities.items()}
        for name, entity in program.entities.items():
            points = np.array(entity.keypoints)
            body = min(bodies, key=lambda key: float(norm(bodies[key].centre - points.mean(0))))
            self._riders[name] = body, bodies[body].to_own(points)

    def keypoints(self) -> dict[str, Array]:
        true = self._simulation.keypoints()
        return {
            name: Box.of(true[body]).from_own(own) for name, (body, own) in self._riders.items()
        }


class RecordingTrial(SimulatedTrial):
    """The world and the judge have the true program. The robot has only the compiled one."""

    def __init__(self, start: Start, *, depth: bool) -> None:
        true, compiled, self._errors = _compiled(start.cell, start.dev, depth)
        super().__init__(true, 1000 * start.index + sum(start.cell.encode()), _JITTER)
        self.program, self.scene = compiled, _Perceived(self._simulation, compiled)

    def metrics(self) -> Metrics:
        return {**super().metrics(), **self._errors}

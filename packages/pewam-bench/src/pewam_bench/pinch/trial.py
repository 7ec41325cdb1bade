"""One episode of a random pinch program."""

from effect_spec import from_dict
from effect_spec.edits import drop_track
from pewam_control.geometry import Array
from pewam_control.sim import Simulation, Verdict
from pewam_control.sim.camera import Camera

from pewam_bench.benchmark import Metrics, Start, Trial
from pewam_bench.pinch import ranges
from pewam_bench.pinch.programs import pinch_document, pinch_seed

__all__ = ["PinchTrial"]


class PinchTrial(Trial):
    def __init__(self, start: Start, push: float, tracked: bool) -> None:
        number = pinch_seed(int(start.cell), start.dev)
        program = from_dict(pinch_document(number))
        self.program = program if tracked else drop_track(program)
        self.seed, self.max_steps = number + ranges.COUNT * start.index, None
        self._simulation = Simulation(self.program, seed=self.seed, jitter=ranges.JITTER, push=push)
        self.robot = self.scene = self._simulation
        self._verdict: Verdict | None = None
        self._camera: Camera | None = None

    def succeeded(self) -> bool:
        """Never before the end: the judge speaks only after release and settling."""
        return self._verdict is not None and self._verdict.success

    def finish(self) -> bool:
        self._verdict = self._simulation.judge()
        self.fault = self._verdict.failure
        return self.succeeded()

    def metrics(self) -> Metrics:
        error = {"terminal_error_m": self._verdict.terminal_error_m} if self._verdict else {}
        return error | (
            {"pushed_m": self._simulation.pushed_m} if self._simulation.pushed_m else {}
        )

    def frame(self) -> Array:
        self._camera = self._camera or Camera(self._simulation)
        return self._camera.frame(self.stage)

    def close(self) -> None:
        if self._camera:
            self._camera.close()

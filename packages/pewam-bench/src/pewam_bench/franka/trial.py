"""One episode: the command's own checks, limits and tracker, judged by the simulator's state."""

import zlib
from contextlib import ExitStack

import numpy as np
from effect_spec.edits import drop_track, shift_terminal
from pewam_control.failure import Failure
from pewam_control.franka.robot import limits_of
from pewam_control.franka.twin.rig import WORKSPACE, simulated_cell
from pewam_control.geometry import Array, norm
from pewam_control.sim.depth_camera import Mount
from pewam_control.sim.judge import Verdict
from pewam_control.sim.layout import Layout

from pewam_bench.benchmark import Metrics, NoProgram, Start, Trial
from pewam_bench.franka.demonstrations import compiled_program
from pewam_bench.franka.tasks import true_program

__all__ = ["FrankaTrial"]

_JITTER = 0.08
_MOUNT = Mount(np.array([1.15, 0.0, 0.55]), np.array([0.5, 0.0, 0.03]))
_GRIPPER_DELAY = 0.3
"""With the fingers' travel, a command takes about a second."""
_PUSH_WITHIN = 0.15
"""The push comes when the hand is this near the entity's centre."""


class FrankaTrial(Trial):
    def __init__(self, start: Start, task: str, shift: float, push: float) -> None:
        truth, program = true_program(task), compiled_program(task, start.dev)
        if shift:
            truth, program = (shift_terminal(each, (0, shift, 0)) for each in (truth, program))
        self._truth = truth if start.tracked else drop_track(truth)
        self.seed, self.max_steps = zlib.crc32(f"{start} {start.dev}".encode()), None
        layout, rng = Layout(truth, limits_of(*WORKSPACE)), np.random.default_rng(self.seed)
        layout.jitter(_JITTER, rng)
        self._name = truth.stages[0].entity
        self._shove = layout.shove(self._name, push, rng) if push else None
        self._figures: dict[str, float] = {}
        self._verdict: Verdict | None = None
        with ExitStack() as stack:
            cell = simulated_cell(
                truth,
                {"scene": _MOUNT},
                seed=self.seed,
                offsets=layout.offsets,
                real_time=False,
                gripper_delay=_GRIPPER_DELAY,
            )
            self._rig = stack.enter_context(cell)
            self._session = session = stack.enter_context(self._rig.session(program))
            if not (session.look() and session.check(None)):
                raise NoProgram(
                    "; ".join(f"{c.name}: {c.detail}" for c in session.checks if not c.ok)
                )
            session.engage()
            self._stack = stack.pop_all()
        self.program, self.robot, self.scene = session.program, session.robot, session.scene

    def succeeded(self) -> bool:
        """Never before the end: the judge speaks only after release and settling."""
        return self._verdict is not None and self._verdict.success

    def after_step(self, steps: int) -> None:
        self._session.scene.stage, twin = self.stage, self._rig.twin
        if self._shove is not None:
            centre = twin.keypoints()[self._name].mean(0)
            if norm(self.robot.state().position - centre) < _PUSH_WITHIN:
                twin.call("shove", entity=0, move=self._shove)
                self._figures["pushed_m"], self._shove = float(norm(self._shove)), None

    def finish(self) -> bool:
        self._session.robot.arm.close()
        self._verdict = self._rig.judge(self._truth)
        self.fault = self._verdict.failure
        self._figures["terminal_error_m"] = self._verdict.terminal_error_m
        self._figures["top_speed_m_s"] = self._rig.twin.call("extremes")["speed"]
        return self.succeeded() and not self._session.halt.fault

    def upsets(self) -> list[Failure] | None:
        return list(filter(None, [self._verdict.upset])) if self._verdict else None

    def metrics(self) -> Metrics:
        return self._figures

    def frame(self) -> Array:
        return self._session.robot.feeds["scene"].frame.color

    def close(self) -> None:
        self._stack.close()

"""Episodes in which the object is pushed, or the program is edited."""

from collections.abc import Sequence

import numpy as np
from effect_spec.edits import rotate_contact, shift_terminal
from pewam_control.anchoring import FreeEffect
from pewam_control.geometry import Array

from pewam_bench.benchmark import Metrics, Start
from pewam_bench.libero.tasks import Task
from pewam_bench.libero.trial import LiberoTrial

__all__ = ["PushedTrial", "ShiftedTrial", "TurnedTrial", "edit_gains"]

_PUSH_STEP, _PUSH = 16, 0.05
_PLACED = 0.03
"""How near to a shifted terminal counts as success: LIBERO's own figure for "on"."""
_LIFTED = 0.01


class PushedTrial(LiberoTrial):
    """The object jumps sideways, in the first random direction in which there is room."""

    def after_step(self, steps: int) -> None:
        super().after_step(steps)
        if steps == _PUSH_STEP:
            headings = np.random.default_rng(self.seed).uniform(0, 2 * np.pi, 32)
            shifts = _PUSH * np.stack([np.cos(headings), np.sin(headings), 0 * headings], axis=1)
            self._pushed = self.world.shove(self.program.stages[0].entity, shifts)

    def metrics(self) -> Metrics:
        pushed = getattr(self, "_pushed", np.zeros(3))
        return {"push_x_m": pushed[0], "push_y_m": pushed[1]}


class ShiftedTrial(LiberoTrial):
    """The terminal is moved along y. The task's predicate no longer applies, so this judges it."""

    def __init__(self, start: Start, task: Task, shift: float) -> None:
        super().__init__(start, task)
        self._unedited, self._shift = FreeEffect(self.program, 0, turns=True), shift
        self.program = shift_terminal(self.program, (0.0, shift, 0.0), stage=0)

    def _realised(self) -> Array:
        live = self.scene.keypoints()
        centre = live[self.program.stages[0].entity].mean(0)
        return np.asarray(centre - self._unedited.live_terminal(live).centre)

    def succeeded(self) -> bool:
        return False

    def finish(self) -> bool:
        super().finish()
        return bool(np.linalg.norm(self._realised() - [0.0, self._shift, 0.0]) < _PLACED)

    def metrics(self) -> Metrics:
        return {"shift_asked_m": self._shift, "shift_made_m": self._realised()[1]}


class TurnedTrial(LiberoTrial):
    """The contact is turned. The hand's heading is read as the object first leaves the table."""

    def __init__(self, start: Start, task: Task, degrees: float) -> None:
        super().__init__(start, task)
        stage = self.program.stages[0]
        self._degrees, self._unedited = degrees, np.subtract(*stage.contact.points)
        self._entity, self._made = stage.entity, None
        self._start_height = self._height()
        self.program = rotate_contact(self.program, degrees, stage=0)

    def _height(self) -> float:
        return float(self.scene.keypoints()[self._entity][:, 2].mean())

    def after_step(self, steps: int) -> None:
        super().after_step(steps)
        if self._made is None and self._height() > self._start_height + _LIFTED:
            closing = self.robot.state().rotation[:, 1]
            turn = np.arctan2(closing[1], closing[0]) - np.arctan2(*self._unedited[1::-1])
            self._made = (np.degrees(turn) + 90) % 180 - 90  # Either finger may take either point.

    def metrics(self) -> Metrics:
        return {"turn_asked_deg": self._degrees, "turn_made_deg": self._made or 0.0}


def edit_gains(episodes: Sequence[Metrics]) -> Metrics:
    """Least-squares slopes of what was made against what was asked, failed episodes included."""
    gains = {}
    for gain, key in [("shift_slope", "shift_{}_m"), ("rotation_gain", "turn_{}_deg")]:
        asked, made = key.format("asked"), key.format("made")
        pairs = [(episode[asked], episode[made]) for episode in episodes if asked in episode]
        if len({value for value, _ in pairs}) > 1:
            gains[gain] = float(np.polyfit(*np.transpose(pairs), 1)[0])
    return gains

"""One episode of a Meta-World class."""

from collections.abc import Iterator

import mujoco
from pewam_control.geometry import Array
from pewam_control.mujoco_entities import subtree
from pewam_control.protocols import Target
from pewam_control.sim.offscreen import Offscreen

from pewam_bench.benchmark import Metrics, Start, Trial
from pewam_bench.conduct import Conduct
from pewam_bench.metaworld.expert import program_of, recording_of
from pewam_bench.metaworld.world import ENV_STEPS, STEPS_PER_COMMAND

__all__ = ["DEV_SEED", "SEED", "MetaWorldTrial"]

SEED = 1_000_000
"""Episode `i` of every class has the layout of `SEED + i`."""
DEV_SEED = 2_000_000
_SETTLING_COMMANDS = 10


class MetaWorldTrial(Trial):
    def __init__(self, start: Start) -> None:
        self._recording = recording_of(start.cell, start.dev)
        self.program = program_of(start.cell, start.dev)
        self.seed = (DEV_SEED if start.dev else SEED) + start.index
        self.robot = self.scene = self._world = self._recording.task.world(self.seed)
        arm_and_hand = (subtree(self._world.env.model, body) for body in ("base", "right_hand"))
        self.conduct = Conduct(self._world.bodies, *arm_and_hand)
        self._world.on_step = self.conduct.sample
        self.max_steps = -(-ENV_STEPS // STEPS_PER_COMMAND)
        self._offscreen: Offscreen | None = None

    def succeeded(self) -> bool:
        return self._world.success

    def finish(self) -> bool:
        state = self._world.state()
        for _ in range(_SETTLING_COMMANDS):
            self._world.command(Target(state.position, state.rotation, state.opening))
        return self.succeeded()

    def replay(self) -> Iterator[None]:
        for count, action in enumerate(self._recording.actions, 1):
            self._world.act(action)
            if count % STEPS_PER_COMMAND == 0:
                yield

    def metrics(self) -> Metrics:
        return {"env_steps": self._world.env.curr_path_length}

    def frame(self) -> Array:
        env = self._world.env
        screen = self._offscreen = self._offscreen or Offscreen(env.model, 640, 480)
        view = mujoco.MjvCamera()
        view.lookat, view.distance, view.azimuth, view.elevation = (0, 0.7, 0.15), 1.1, 150, -28
        screen.options.sitegroup[0] = 1  # the goal marker
        screen.update(mujoco.MjData(env.model), env.data.qpos, view)
        return screen.draw()[0]

    def close(self) -> None:
        if self._offscreen:
            self._offscreen.close()

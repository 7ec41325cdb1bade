"""Replaying a person's actions to record what they did to the objects."""

import itertools
from pathlib import Path

from effect_perception import Demonstration
from pewam_control.geometry import Array
from pewam_control.mujoco_entities import Recorder, subtree

from pewam_bench.benchmark import NoProgram
from pewam_bench.libero.robot import LiberoRobot
from pewam_bench.libero.tasks import Demo, Task
from pewam_bench.libero.world import OPEN_HAND, World

__all__ = ["record"]

_FURNITURE_SEEDS = 16
_SETTLE_STEPS = (10, 5, 20)
_RELEASE_STEPS = 15


def record(
    task: Task, world: World, official: Path | None, states: list[Array] | None = None
) -> tuple[Demo, Demonstration]:
    """The first demonstration whose replay ends in success, and the recording of that replay.

    Open-loop actions depend on where the furniture stood, which the bundled files leave out, and
    on how long the scene had settled. Both are tried in a fixed order. `states` is filled with
    that replay's joint positions, one for each frame.
    """
    demos = task.demos(official)
    seeds = range(_FURNITURE_SEEDS if official is None else 1)
    for seed, demo, settle in itertools.product(seeds, demos, _SETTLE_STEPS):
        world.reset(demo.state, seed, settle, demo.bodies)
        if (recording := _replay(world, demo, [] if states is None else states)) is not None:
            return demo, recording
    raise NoProgram(f"No replay of the demonstration of LIBERO task {task} ended in success.")


def _replay(world: World, demo: Demo, states: list[Array]) -> Demonstration | None:
    robot = LiberoRobot(world)
    recorder = Recorder(world.scene, subtree(world.model, "robot0_right_hand"))
    recorder.record(robot.fingertips(), robot.state().rotation[:, 2])
    states[:] = [world.data.qpos.copy()]
    # The files stop soon after success, often with the object still held or falling.
    for action in [*demo.actions, *[OPEN_HAND] * _RELEASE_STEPS]:
        world.stepper.step(action)
        states.append(world.data.qpos.copy())
        recorder.record(robot.fingertips(), robot.state().rotation[:, 2])
    return recorder.demonstration() if world.succeeded() else None

"""Records a class's scripted expert and compiles the recording."""

import warnings
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from effect_perception import CompileError, Demonstration, compile_program
from effect_spec import Entity, Program
from metaworld.policies import ENV_POLICY_MAP
from pewam_control.geometry import Array
from pewam_control.protocols import STEP_S

from pewam_bench.benchmark import NoProgram
from pewam_bench.metaworld.world import MARKER, STEPS_PER_COMMAND, World
from pewam_bench.mujoco_entities import Recorder, subtree

__all__ = ["DEMO_SEEDS", "Recording", "program_of", "recording_of"]

DEMO_SEEDS = range(10)
"""The demonstration is the expert's first success on these layouts."""
_AFTER_SUCCESS = 40
"""Success begins at the edge of the goal, so the expert goes on for up to this many steps."""


@dataclass(frozen=True)
class Recording:
    demonstration: Demonstration
    actions: list[Array]
    marker: Entity


def _record(name: str, seed: int) -> Recording | None:
    world, expert = World(name, seed), ENV_POLICY_MAP[f"{name}-v3"]()
    recorder = Recorder(
        world.bodies, subtree(world.env.model, "right_hand"), STEPS_PER_COMMAND / STEP_S
    )
    actions: list[Array] = []
    held = 0
    with closing(world.env), warnings.catch_warnings():
        # Most experts warn that their own gains saturate the action.
        warnings.filterwarnings("ignore", "Constant")
        while not world.out_of_time and held < _AFTER_SUCCESS and world.holds == world.success:
            recorder.record(world.fingertips(), world.state().rotation[:, 2])
            actions.append(np.array(expert.get_action(world.observation.copy())))
            world.act(actions[-1])
            held += world.holds
    return Recording(recorder.demonstration(), actions, world.marker()) if world.success else None


@lru_cache(maxsize=1)
def recording_of(name: str) -> Recording:
    for seed in DEMO_SEEDS:
        if recording := _record(name, seed):
            return recording
    raise NoProgram(f"the expert failed on all {len(DEMO_SEEDS)} layouts")


@lru_cache(maxsize=1)
def program_of(name: str) -> Program:
    """The compiled program. Its last placement follows the goal marker, which has no collider."""
    recording = recording_of(name)
    try:
        program = compile_program(recording.demonstration, name=name)
    except CompileError as error:
        raise NoProgram(str(error)) from error
    *earlier, last = program.stages
    if program.entities[last.entity].joint:
        return program
    entities = {**program.entities, MARKER: recording.marker}
    return replace(program, entities=entities, stages=(*earlier, replace(last, relative_to=MARKER)))

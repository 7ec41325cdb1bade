"""Records a class's scripted expert and compiles the recording."""

import warnings
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from effect_perception import CompileError, Demonstration, compile_program
from effect_spec import Entity, Program
from metaworld.policies import ENV_POLICY_MAP
from pewam_control.geometry import Array
from pewam_control.mujoco_entities import Recorder, subtree
from pewam_control.protocols import STEP_S

from pewam_bench.benchmark import NoProgram
from pewam_bench.metaworld.world import MARKER, STEPS_PER_COMMAND, World

__all__ = ["DEMO_SEEDS", "Recording", "program_of", "recording_of"]

DEMO_SEEDS = range(10)
"""The demonstration is the expert's first success on these layouts."""
_AFTER_SUCCESS = 40
"""Success begins at the edge of the goal, so the expert goes on for this many steps. Since some
overshoot, the demonstration ends at the step nearest to the goal."""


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
    misses: list[float] = []
    with warnings.catch_warnings():
        # Most experts warn that their own gains saturate the action.
        warnings.filterwarnings("ignore", "Constant")
        left = _AFTER_SUCCESS
        while left and not world.out_of_time:
            recorder.record(world.fingertips(), world.state().rotation[:, 2])
            misses.append(world.miss)
            actions.append(np.array(expert.get_action(world.observation.copy())))
            world.act(actions[-1])
            left -= world.success
    if np.isinf(misses).all():
        return None
    end = len(misses) - int(np.argmin(misses[::-1]))
    whole = recorder.demonstration()
    tracks = {entity: track[:end] for entity, track in whole.tracks.items()}
    return Recording(replace(whole, tracks=tracks, hand=whole.hand[:end]), actions, world.marker())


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

"""What a program would do in the live scene: where it takes the hand, and a simulated dry run."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from effect_spec import Program

from pewam_control.anchoring import Effect, FreeEffect, JointEffect
from pewam_control.failure import place
from pewam_control.franka.cell import Cell
from pewam_control.franka.ramp import cruise
from pewam_control.geometry import UP, Array, Box, angle, norm
from pewam_control.guard import within_workspace
from pewam_control.loop import Step, run, too_wide
from pewam_control.protocols import STEP_S, Limits, Policy, RobotState, SetupError
from pewam_control.sim import Simulation

__all__ = ["Rehearsal", "describe_stages", "rehearse", "terminal_error"]

Keypoints = Mapping[str, Array]

_GRIP_S = 1.0
_SLACK = 0.005


def _effect(program: Program, index: int, first_seen: Keypoints) -> Effect:
    if program.entities[program.stages[index].entity].joint:
        return JointEffect(program, index, first_seen)
    return FreeEffect(program, index)


def describe_stages(program: Program, live: Keypoints, limits: Limits) -> list[str]:
    """A line for each stage. Raises `SetupError` if one does not fit the gripper or the cell."""
    if wide := too_wide(program, limits):
        raise SetupError(wide.message)
    scene, lines = dict(live), []
    for index, stage in enumerate(program.stages):
        effect = _effect(program, index, live)
        start = effect.pose(Box.of(scene[stage.entity]), effect.start.rotation)
        frames = effect.path(start, scene, 0.0).frames
        way = frames.from_own(effect.held_at)
        beyond = norm(within_workspace(way, limits) - way)
        if beyond.max() > _SLACK:
            raise SetupError(
                f"stage {index} takes the hand to {place(way[beyond.argmax()])}, "
                f"{beyond.max():.3f} m past the workspace's margin or the arm's reach. Move "
                f"{stage.entity!r} or its goal, or widen the workspace if that is safe"
            )
        scene[stage.entity] = frames.at(-1).keypoints()
        lines.append(
            f"{stage.contact.mode} {stage.entity!r} at {place(way[0])}, take it to {place(way[-1])}"
            f" and {'let go' if stage.release else 'keep hold'}"
        )
    return lines


def terminal_error(program: Program, first_seen: Keypoints, live: Keypoints) -> float:
    """The worst distance of an entity from the terminal of its last stage."""
    errors = {}
    for index, stage in enumerate(program.stages):
        effect, box = _effect(program, index, first_seen), Box.of(live[stage.entity])
        path = effect.path(effect.pose(box, effect.start.rotation), live, 0.0)
        errors[stage.entity] = effect.error(box, path.frames.at(-1))
    return max(errors.values())


@dataclass(frozen=True)
class Rehearsal:
    seconds: float
    """About how long the run takes within the cell's limits."""
    low: Array
    """With `high`, the box that the hand went through."""
    high: Array

    def __str__(self) -> str:
        span = f"{place(self.low)} to {place(self.high)}"
        return f"succeeds; the run takes about {self.seconds:.0f} s, with the hand from {span}"


def rehearse(
    program: Program, live: Keypoints, start: RobotState, cell: Cell, limits: Limits, policy: Policy
) -> Rehearsal:
    """Raises `SetupError` unless the built-in simulator's judge passes the run."""
    # Depth noise must not start anything inside the table.
    sunk = {name: program.table_height - points[:, 2].min() for name, points in live.items()}
    starts = {name: points + UP * max(sunk[name], 0) for name, points in live.items()}
    simulation = Simulation(program, starts=starts, joints=start.joints, limits=limits)
    steps: list[Step] = []
    outcome = run(program, simulation, simulation, policy, on_step=steps.append)
    if failure := outcome.failure or simulation.judge().failure:
        raise SetupError(
            f"in simulation it fails ({failure.kind}): {failure.message}. Give the entities more "
            "room or edit the program; if the simulator's shapes are at fault, pass --no-dry-run"
        )
    positions = np.array([step.state.position for step in steps])
    rotations = np.array([step.state.rotation for step in steps])
    speed, turn_speed = cruise(cell)
    moves, turns = norm(np.diff(positions, axis=0)), angle(rotations[1:], rotations[:-1])
    seconds = np.maximum(np.maximum(moves / speed, turns / turn_speed), STEP_S).sum()
    grips = np.count_nonzero(np.diff([step.target.opening == 0 for step in steps]))
    return Rehearsal(float(seconds + _GRIP_S * grips), positions.min(0), positions.max(0))

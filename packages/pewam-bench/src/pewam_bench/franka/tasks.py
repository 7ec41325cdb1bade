"""The four tasks as they truly are. The robot gets only what is compiled from a film of each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from effect_spec import Entity, Program, templates, validate
from pewam_control.geometry import UP, Box

__all__ = ["TASKS", "true_program"]

_START, _END = (0.5, -0.17), (0.52, 0.14)
_WALL = 0.004


class _Thing(NamedTuple):
    name: str
    shape: str
    size: tuple[float, float, float]
    color: tuple[float, float, float]


TASKS = {
    "cup": (
        _Thing("cup", "vessel", (0.08, 0.08, 0.09), (0.16, 0.47, 0.8)),
        _Thing("saucer", "cylinder", (0.14, 0.14, 0.014), (0.95, 0.95, 0.95)),
    ),
    "tray": (
        _Thing("carton", "box", (0.07, 0.045, 0.06), (0.85, 0.3, 0.25)),
        _Thing("tray", "box", (0.14, 0.3, 0.015), (0.3, 0.35, 0.4)),
    ),
    "bowl": (
        _Thing("can", "cylinder", (0.05, 0.05, 0.1), (0.3, 0.65, 0.4)),
        _Thing("bowl", "vessel", (0.16, 0.16, 0.05), (0.55, 0.42, 0.75)),
    ),
    "stack": (
        _Thing("block", "box", (0.045, 0.045, 0.045), (0.95, 0.55, 0.1)),
        _Thing("base", "box", (0.08, 0.08, 0.06), (0.2, 0.3, 0.7)),
    ),
}
"""What is moved, and what it ends on or in."""


def true_program(task: str) -> Program:
    thing, support = TASKS[task]
    height = _WALL if support.shape == "vessel" else support.size[2]
    program = templates.pick_and_place(
        (*_START, 0.0),
        (*_END, height),
        size=thing.size,
        shape=thing.shape,
        entity=thing.name,
        lift=support.size[2] - height + 0.05,
    )
    half = np.array(support.size) / 2
    corners = Box(np.array([*_END, 0]) + UP * half, np.eye(3), half).keypoints()
    entities = {
        thing.name: replace(program.entities[thing.name], appearance={"color": thing.color}),
        support.name: Entity(
            keypoints=tuple(map(tuple, corners.tolist())),
            shape=support.shape,
            appearance={"color": support.color},
        ),
    }
    stage = replace(program.stages[0], relative_to=support.name)
    program = replace(program, entities=entities, stages=(stage,), name=task, table_z=0.0)
    validate(program)
    return program

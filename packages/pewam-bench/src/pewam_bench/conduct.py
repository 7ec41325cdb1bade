"""Watches an episode in an outside benchmark's own MuJoCo scene, to say whether it was clean."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from effect_spec import Program
from pewam_control.failure import Failure
from pewam_control.geometry import Array
from pewam_control.mujoco_entities import MujocoScene
from pewam_control.sim.clean import find_upset
from pewam_control.sim.touches import Touches, TouchLog

__all__ = ["Conduct"]


class Conduct:
    """Call `sample` after each substep of the physics. The run calls `step` after each step.

    Args:
        robot: ids of the robot's bodies, of which `hand` are the gripper's.
    """

    def __init__(self, scene: MujocoScene, robot: Collection[int], hand: Collection[int]) -> None:
        self._scene, self._entities = scene, scene.entities()
        self._log = TouchLog(scene.model, scene.data, robot, hand, scene.owners)
        self.sample = self._log.sample
        self._keypoints: list[dict[str, Array]] = []
        self._touches: list[Touches] = []
        self._held: list[dict[str, float]] = []
        self._begins = [0]
        self.step(0)

    def step(self, stage: int) -> None:
        self._begins += [len(self._touches) - 1] * (stage + 1 - len(self._begins))
        self._keypoints.append(self._scene.keypoints())
        touches, held = self._log.take()
        self._touches.append(touches)
        self._held.append(held)

    def upset(self, program: Program) -> Failure | None:
        """Every entity of the scene counts, whether the program lists it or not."""
        program = replace(program, entities={**self._entities, **program.entities})
        written = {name: entity.keypoints for name, entity in program.entities.items()}
        keypoints = np.array([list((written | seen).values()) for seen in self._keypoints])
        held = np.array([[step.get(name, 0.0) for name in written] for step in self._held])
        return find_upset(program, keypoints, held, self._touches, self._begins)

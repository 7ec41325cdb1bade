"""LIBERO with one RGB-D camera in place of the simulator's state, for the program and the run.

The state gives one thing: the two boxes that a person would draw on the demonstration's first
frame, round the object and round where it goes. A run has no prompt at all.
"""

from collections.abc import Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import mujoco
import numpy as np
from effect_perception import compile_program
from effect_perception.errors import InputError
from effect_perception.live import View
from effect_spec import Program
from pewam_control.camera_scene import CameraScene
from pewam_control.geometry import Array, norm
from pewam_control.protocols import STEP_S, SetupError
from pewam_control.sim.depth_camera import DepthCameras, Mount

from pewam_bench.benchmark import Metrics, NoProgram, Start, compiled_once
from pewam_bench.compiling import refusal_is_no_program
from pewam_bench.libero.demonstrations import record
from pewam_bench.libero.tasks import Task
from pewam_bench.libero.trial import LiberoTrial
from pewam_bench.libero.world import World, free_old_worlds, shared_world
from pewam_bench.prompts import box_round

__all__ = ["PixelsTrial"]

_MOUNT = Mount(eye=np.array([1.256, 0.0, 0.736]), target=np.array([0.55, 0.0, 0.1]))
"""Across the table from the arm, like LIBERO's own camera, but far enough to see all of it."""
_EVERY = 3
"""Steps between the frames of a run. The demonstration has a frame for each step."""
_TEXELS = 1024
_cameras: WeakKeyDictionary[World, DepthCameras] = WeakKeyDictionary()


def _shrink_textures(model: mujoco.MjModel) -> None:
    """OpenGL keeps a copy of each with its mipmaps, and this camera never shows the finest."""
    for index, start in enumerate(model.tex_adr):
        height, width = model.tex_height[index], model.tex_width[index]
        channels, step = model.tex_nchannel[index], min(height, width) // _TEXELS
        if step > 1 and not height % step and not width % step:
            texels = model.tex_data[start : start + height * width * channels]
            small = texels.reshape(height // step, step, width // step, step, -1).mean((1, 3), "f4")
            texels[: small.size] = small.ravel().round()
            model.tex_height[index], model.tex_width[index] = small.shape[:2]


def _camera(world: World) -> DepthCameras:
    """It lasts as long as the world does."""
    if world not in _cameras:
        _shrink_textures(world.model)
        _cameras[world] = DepthCameras(world.model, {"front": _MOUNT}, origin=world.scene.origin)
        _cameras[world].screen.options.geomgroup[0] = 0  # The collision shapes.
        free_old_worlds()  # The last camera was freed only as this one was made.
    return _cameras[world]


@compiled_once
def _filmed(task: Task, official: Path | None) -> Program:
    world, rng = shared_world(task), np.random.default_rng(0)
    camera = _camera(world)
    try:
        from effect_perception.recording import Camera, Prompt, Sam, compile_recording

        segmenter = Sam()
    except InputError as error:
        raise SetupError(str(error)) from error
    states: list[Array] = []
    _, truth = record(task, world, official, states)
    stage = compile_program(truth).stages[0]
    first = camera.views(states[0], 0.0, rng)[0]
    names = filter(None, (stage.entity, stage.relative_to))
    prompts = {name: Prompt(box=box_round(truth.tracks[name][0], first)) for name in names}
    frames = (camera.views(qpos, STEP_S * i, rng)[0].frame for i, qpos in enumerate(states))
    pose = Camera(first.base_from_camera)
    with refusal_is_no_program():
        compiled = compile_recording(frames, prompts, pose, name=task.name, segmenter=segmenter)
    return compiled.program


class PixelsTrial(LiberoTrial):
    def __init__(self, start: Start, task: Task) -> None:
        program = _filmed(task, start.demos)
        super().__init__(start, task)
        self._rng, self._steps, self._due = np.random.default_rng(self.seed), 0, 0
        self._errors: list[float] = []
        try:
            self._seen = CameraScene(program, self.robot, self._views, self._clock)
        except SetupError as error:
            raise NoProgram(str(error)) from error
        self.program, self.robot, self.scene = program, self._seen, self._seen

    def after_step(self, steps: int) -> None:
        super().after_step(steps)
        self._steps = steps
        name = self.program.stages[self.stage].entity
        error = self._seen.keypoints()[name] - self.world.scene.keypoints()[name]
        self._errors.append(float(norm(error.mean(0))))

    def metrics(self) -> Metrics:
        if not self._errors:
            return {}
        return {"centre_error_m": float(np.median(self._errors))}

    def _clock(self) -> float:
        return STEP_S * self._steps

    def _views(self) -> Sequence[View]:
        if self._steps < self._due:
            return []
        self._due = self._steps + _EVERY
        return _camera(self.world).views(self.world.data.qpos, self._clock(), self._rng)

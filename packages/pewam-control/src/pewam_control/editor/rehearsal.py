"""One simulated run, shown on the page at the speed at which it would happen."""

import time
from collections.abc import Callable
from threading import Event

import mujoco
import numpy as np
import viser
from effect_spec import Program

from pewam_control.editor.meshes import add_mesh, geom_mesh
from pewam_control.editor.view import View
from pewam_control.geometry import Array
from pewam_control.loop import Step, run
from pewam_control.protocols import STEP_S, Policy
from pewam_control.sim import Simulation
from pewam_control.sim.arm import quaternion
from pewam_control.sim.world import build_world

__all__ = ["rehearse"]

_FIRST_HIDDEN_GROUP = 3


class _ArmView:
    def __init__(self, scene: viser.SceneApi, simulation: Simulation, base: Array) -> None:
        model = build_world(simulation.program, simulation.offsets, simulation.arm, visuals=True)
        self._model, self._data = model, mujoco.MjData(model)
        self.root = scene.add_frame("/arm", show_axes=False, position=base, visible=False)
        self._links: dict[int, viser.FrameHandle] = {}
        own = model.body_rootid[model.geom_bodyid] == model.body("hand/hand").rootid
        for index in np.flatnonzero(own & (model.geom_group < _FIRST_HIDDEN_GROUP)).tolist():
            geom, body = model.geom(index), int(model.geom_bodyid[index])
            if body not in self._links:
                self._links[body] = scene.add_frame(f"/arm/{body}", show_axes=False)
            rgba = geom.rgba if geom.matid[0] < 0 else model.mat_rgba[geom.matid[0]]
            flat = bool(geom.type[0] in (mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CYLINDER))
            options = {"position": geom.pos, "wxyz": geom.quat, "flat_shading": flat}
            add_mesh(scene, f"/arm/{body}/{index}", geom_mesh(model, index), rgba[:3], **options)

    def pose(self, qpos: Array) -> None:
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)
        for body, link in self._links.items():
            link.position = self._data.xpos[body].copy()
            link.wxyz = quaternion(self._data.xmat[body])
        self.root.visible = True


def rehearse(
    server: viser.ViserServer,
    view: View,
    program: Program,
    make_policy: Callable[[], Policy],
    robot: str,
    stop: Event,
) -> tuple[bool, list[str]] | None:
    """Whether the judge found success, and an account in lines; None if it was stopped.

    The arm stays on the page, as the node "/arm".
    """
    simulation, policy = Simulation(program, robot=robot), make_policy()
    # A `table` program is shifted in front of the arm, so the arm is drawn shifted back.
    first = program.stages[0].terminal
    base = np.subtract(first[0], simulation.program.stages[0].terminal[0])
    arm = _ArmView(server.scene, simulation, base)
    started = time.monotonic()

    def show() -> None:
        with server.atomic():
            arm.pose(simulation.history[-1].qpos)
            view.pose({name: points + base for name, points in simulation.keypoints().items()})

    def on_step(step: Step) -> bool:
        show()
        return stop.wait(started + step.index * STEP_S - time.monotonic())

    outcome = run(simulation.program, simulation, simulation, policy, on_step=on_step)
    if stop.is_set():
        return None
    verdict = simulation.judge()
    show()
    failure = None if verdict.success else outcome.failure or verdict.failure
    return verdict.success, [
        f"Failed ({failure.kind}): {failure.message}" if failure else "Success",
        f"{outcome.steps} steps, terminal error {1000 * verdict.terminal_error_m:.1f} mm",
        *simulation.warnings,
    ]

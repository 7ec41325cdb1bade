"""The arm's controller: joint servos that ramp to each target and give way to a large force."""

import mujoco
import numpy as np

from pewam_control.geometry import Array, dot, from_rotvec, norm, shorten, to_rotvec
from pewam_control.protocols import STEP_S, RobotState, Target
from pewam_control.sim.arm import Arm

__all__ = ["MAX_FORCE_N", "Servo"]

MAX_FORCE_N = 40.0
"""What a blocked hand settles to pressing with."""
_BANDWIDTH = 40.0
_DAMPING_S = 2.0 / _BANDWIDTH
_ARMATURE = 0.1
_YIELD_M_PER_N = 3e-5
_MAX_MOVE, _MAX_TURN = 0.02, 0.15


class Servo:
    def __init__(self, arm: Arm, model: mujoco.MjModel, data: mujoco.MjData, home: Array) -> None:
        self._arm, self._model, self._data = arm, model, data
        self._joints = joints = slice(len(home))
        self._fingers = slice(len(home), len(home) + 2)
        self._hand = data.body("hand/hand")
        self.bodies: Array = model.body_rootid == model.body("hand/hand").rootid
        """Which of the model's bodies are the robot's."""
        self._servos = [model.actuator(f"servo{j}").id for j in range(len(home))]
        self._ramps = model.actuator_actadr[self._servos]
        self._grips = [model.actuator(f"hand/{side}").id for side in ("left", "right")]
        self._goal = home
        self._pose = arm.hand(home)
        data.qpos[joints] = data.act[self._ramps] = home
        data.qpos[self._fingers] = data.ctrl[self._grips] = 0.04
        model.dof_damping[joints] = model.dof_frictionloss[joints] = model.jnt_stiffness[joints] = 0
        model.dof_armature[joints] = np.maximum(model.dof_armature[joints], _ARMATURE)
        mujoco.mj_forward(model, data)
        stiffness = _BANDWIDTH**2 * self._inertia()
        model.actuator_gainprm[self._servos, 0] = stiffness
        model.actuator_biasprm[self._servos, 1] = -stiffness
        model.actuator_biasprm[self._servos, 2] = -stiffness * _DAMPING_S

    def state(self) -> RobotState:
        qpos = self._data.qpos
        return RobotState(
            self._hand.xpos.copy(),
            self._hand.xmat.reshape(3, 3).copy(),
            max(float(qpos[self._fingers].sum()), 0.0),
            qpos[self._joints].copy(),
        )

    def force(self) -> Array:
        """The scene's net force on the robot."""
        mujoco.mj_rnePostConstraint(self._model, self._data)
        return np.asarray(self._data.cfrc_ext[self.bodies, 3:].sum(0))

    def aim(self, target: Target) -> None:
        """Set the servos so that the next step of physics ends at the target."""
        position = self._pose[0]
        move = shorten(target.position - position, _MAX_MOVE)
        force = self.force()
        if (size := float(norm(force))) > MAX_FORCE_N / 2:
            excess = -dot(move, force) / size - (MAX_FORCE_N - size) * _YIELD_M_PER_N
            move = move + force / size * max(float(excess), 0.0)
        measured = self._hand.xmat.reshape(3, 3)
        turn = shorten(to_rotvec(target.rotation @ measured.T), _MAX_TURN)
        goal = self._arm.step(self._goal, position + move, from_rotvec(turn) @ measured)
        speed = (goal - self._goal) / STEP_S
        self._data.ctrl[self._servos] = speed
        # Leading the ramp by the damping's time constant cancels the lag that damping causes.
        self._data.act[self._ramps] = self._goal + speed * _DAMPING_S
        self._data.ctrl[self._grips] = (
            min(target.opening, 0.08) / 2 if target.opening > 0 else -0.002
        )
        self._goal, self._pose = goal, self._arm.hand(goal)

    def _inertia(self) -> Array:
        """The diagonal of the arm's mass matrix."""
        column, diagonal = np.empty(self._model.nv), []
        for j, push in enumerate(np.eye(self._model.nv)[self._joints]):
            mujoco.mj_mulM(self._model, self._data, column, push)
            diagonal.append(column[j])
        return np.array(diagonal)

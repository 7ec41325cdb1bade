"""One step of a LIBERO environment, a few times faster than `env.step` and with the same result.

robosuite evaluates the dynamics three times in each 2 ms substep, refreshes every observable, and
looks its Jacobians up by name. This computes the same OSC_POSE torques from one evaluation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np
from pewam_control.geometry import Array, from_rotvec
from scipy.linalg.lapack import dposv

__all__ = ["ACTION_SCALE", "Stepper"]

ACTION_SCALE: Array = np.repeat([0.05, 0.5], 3)
"""The metres and radians by which an action of 1 puts the controller's goal ahead of the hand."""

_POSTURE_STIFFNESS = 10.0


def _solve(positive_definite: Array, right: Array) -> Array:
    return np.asarray(dposv(positive_definite, right)[1])


class Response(NamedTuple):
    """Linear maps from six offsets of the controller's goal, in metres and radians."""

    motion: Array
    """To the offsets that would move an ideal arm the same way. OSC_POSE solves for force and
    torque apart, so this is not the identity."""
    torques: Array
    spare_torque: Array
    """The least and the most that each motor can add to holding the arm up."""


class Stepper:
    """Steps an environment from its last reset on."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        self._env, self._controller, self._gripper = env, robot.controller, robot.gripper
        self._model, self._data = model, data = env.sim.model._model, env.sim.data._data
        self._site = model.site(robot.controller.eef_name).id
        self._count = count = len(robot.controller.qvel_index)  # The arm's joints come first.
        self._motors = np.array(robot._ref_joint_actuator_indexes)
        self._fingers = np.array([model.actuator(name).id for name in robot.gripper.actuators])
        self._substeps = int(env.control_timestep / env.model_timestep)
        self._jacobian, self._mass = np.zeros((6, model.nv)), np.zeros((model.nv, model.nv))
        self._joints, self._speeds = data.qpos[:count], data.qvel[:count]
        self._gripper.current_action = np.zeros(1)
        self.on_substep: Callable[[], None] = lambda: None

    @property
    def grip(self) -> float:
        """Where the finger servos are told to be, from 0 (closed) to 1 (open)."""
        return float(self._gripper.current_action[0] + 1) / 2

    def velocity(self) -> Array:
        """The controlled site's linear and angular velocity, in the world's axes."""
        jacobian = self._jacobian
        mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._site)
        return np.asarray(jacobian[:, : self._count] @ self._speeds)

    def response(self) -> Response:
        """What moving the controller's goal does, in the arm's present pose."""
        self.velocity()
        jacobian = self._jacobian[:, : self._count]
        mobility = jacobian @ _solve(self._inertia(), jacobian.T)
        apart = mobility.copy()
        apart[:3, 3:] = apart[3:, :3] = 0
        limits = self._model.actuator_ctrlrange[self._motors]
        return Response(
            _solve(apart, mobility).T,
            _solve(apart, jacobian).T * self._controller.kp,
            limits - self._data.qfrc_bias[: self._count, None],
        )

    def step(self, action: Array) -> None:
        """Apply LIBERO's seven numbers for 50 ms. Derived quantities must be, and stay, current."""
        model, data, site = self._model, self._data, self._site
        delta = np.clip(action[:6], -1, 1) * ACTION_SCALE
        goal = data.site_xpos[site] + delta[:3]
        if delta[3:].any():
            self._controller.goal_ori = from_rotvec(delta[3:]) @ data.site_xmat[site].reshape(3, 3)
        low, high = model.actuator_ctrlrange[self._fingers].T
        middle, reach = (low + high) / 2, (high - low) / 2
        for _ in range(self._substeps):
            data.ctrl[self._motors] = self._torques(goal)  # MuJoCo clips them to their range.
            data.ctrl[self._fingers] = middle + reach * self._gripper.format_action(action[6:])
            mujoco.mj_step2(model, data)
            mujoco.mj_step1(model, data)
            self.on_substep()
        self._env._post_process()

    def _inertia(self) -> Array:
        mujoco.mj_fullM(self._model, self._mass, self._data.qM)
        return self._mass[: self._count, : self._count]

    def _torques(self, goal: Array) -> Array:
        data, site, count, controller = self._data, self._site, self._count, self._controller
        velocity = self.velocity()
        jacobian, mass = self._jacobian[:, :count], self._inertia()
        turn = controller.goal_ori @ data.site_xmat[site].reshape(3, 3).T
        error = np.empty(6)
        error[:3] = goal - data.site_xpos[site]
        error[3:] = (turn - turn.T).take((7, 2, 3)) / 2
        wanted = controller.kp * error - controller.kd * velocity
        posture = _POSTURE_STIFFNESS * (controller.initial_joint - self._joints)
        posture -= 2 * _POSTURE_STIFFNESS**0.5 * self._speeds

        mobility = jacobian @ _solve(mass, jacobian.T)
        # The posture's torques must not move the hand; force and torque are solved for apart.
        wrench = -_solve(mobility, jacobian @ posture)
        mobility[:3, 3:] = mobility[3:, :3] = 0
        wrench += _solve(mobility, wanted)
        return np.asarray(wrench @ jacobian + mass @ posture + data.qfrc_bias[:count])

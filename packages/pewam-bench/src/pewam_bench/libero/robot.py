"""LIBERO's arm as a `Robot`: absolute targets in, the benchmark's own seven-number actions out."""

import numpy as np
from pewam_control.geometry import UP, Array, from_rotvec, swing, to_rotvec
from pewam_control.protocols import STEP_S, Limits, RobotState, Target

from pewam_bench.libero.stepping import ACTION_SCALE
from pewam_bench.libero.world import World

__all__ = ["LiberoRobot"]

_SITE_TO_HAND = from_rotvec(np.pi / 2 * UP)
_PADS_BEHIND_SITE = 0.0036
_MAX_OPENING = 0.08
_GRIP_DEADBAND = 0.005
"""Half of what the finger servos move in one step, since LIBERO reads only the grip's sign."""

_COAST_GAIN = 3.75
"""OSC_POSE is a damped spring: a goal this many steps of travel ahead keeps the hand's speed."""
_ERROR_GAIN = 6.0
_DECOUPLING = 0.85
"""Undoing all of the controller's coupling would ask for more than an action can give."""


def _saturate(offset: Array, scale: Array) -> Array:
    """An action within -1 to 1. Scaling keeps the direction, which clipping would bend."""
    return np.asarray(offset / np.maximum(scale, np.abs(offset).max()))


class LiberoRobot:
    """Make one after each reset."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._site = world.data.site("gripper0_grip_site")
        self._count = len(world.env.robots[0].robot_joints)
        floor = world.scene.table_z() or 0.0
        self.limits = Limits(
            low=np.array([-0.2, -0.8, floor]),
            high=np.array([1.0, 0.8, 1.0]),
            max_opening=_MAX_OPENING,
            mid_wrist=self._mid_wrist(),
        )

    def state(self) -> RobotState:
        rotation = self._site.xmat.reshape(3, 3) @ _SITE_TO_HAND
        position = self._site.xpos - self._world.scene.origin - _PADS_BEHIND_SITE * rotation[:, 2]
        joints = self._world.data.qpos[: self._count + 2].copy()
        return RobotState(position, rotation, float(joints[-2] - joints[-1]), joints[:-2])

    def fingertips(self) -> Array:
        state = self.state()
        return state.position + np.outer([-0.5, 0.5], state.opening * state.rotation[:, 1])

    def command(self, target: Target) -> None:
        state, stepper = self.state(), self._world.stepper
        turn = to_rotvec(target.rotation @ state.rotation.T)
        error = np.concatenate([target.position - state.position, turn])
        travel = STEP_S * stepper.velocity()
        coast, change = _COAST_GAIN * travel, _ERROR_GAIN * (error - travel)
        response = (1 - _DECOUPLING) * np.eye(6) + _DECOUPLING * stepper.response()
        turning = _saturate(coast[3:] + np.linalg.solve(response, change)[3:], ACTION_SCALE[3:])
        # Position comes first: it makes up for whatever turning is really asked for.
        change[:3] -= response[:3, 3:] @ (turning * ACTION_SCALE[3:] - coast[3:])
        moving = _saturate(coast[:3] + change[:3], ACTION_SCALE[:3])
        excess = stepper.grip * _MAX_OPENING - target.opening
        grip = np.sign(excess) if abs(excess) > _GRIP_DEADBAND else 0.0
        stepper.step(np.concatenate([moving, turning, [grip]]))

    def _mid_wrist(self) -> Array:
        model, data, last = self._world.model, self._world.data, self._count - 1
        low, high = model.jnt_range[last]
        rotation = self.state().rotation
        if model.jnt_limited[last] and high - low < 2 * np.pi:
            rotation = (
                from_rotvec(data.xaxis[last] * ((low + high) / 2 - data.qpos[last])) @ rotation
            )
        return np.asarray(swing(rotation[:, 2], -UP) @ rotation)

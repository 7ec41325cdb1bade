"""An arm's kinematics for hundreds of postures at once, where mink takes one at a time."""

from typing import NamedTuple

import mujoco
import numpy as np

from pewam_control.geometry import Array, cross, from_rotvec, norm, rotate, shorten, to_rotvec
from pewam_control.sim.arm import Arm

__all__ = ["Chain", "Posture"]

_METRES_PER_RADIAN = 0.15
_DAMPING = 1e-3
_LONGEST_STEP_M, _LONGEST_TURN_RAD = 0.15, 0.6


class Posture(NamedTuple):
    """A batch of them, along the first axis."""

    joints: Array
    position: Array
    """With `rotation`, the hand's pose."""
    rotation: Array
    anchors: Array
    """With `axes`, the line of each joint."""
    axes: Array

    def error(self, position: Array, rotation: Array) -> Array:
        """The hand's way to a pose: a shift and a rotation vector."""
        turn = to_rotvec(rotation @ self.rotation.swapaxes(1, 2))
        return np.stack([position - self.position, turn], 1)

    def miss(self, position: Array, rotation: Array) -> Array:
        """How far the hand is from a pose, in metres."""
        return np.asarray(norm(self.error(position, rotation)) @ (1, _METRES_PER_RADIAN))


class Chain:
    """The product of exponentials about the arm's rest posture."""

    def __init__(self, arm: Arm) -> None:
        model, data = arm.model, mujoco.MjData(arm.model)
        data.qpos[:] = self._rest = arm.rest
        mujoco.mj_kinematics(model, data)
        self._anchors, self._axes = data.xanchor.copy(), data.xaxis.copy()
        self._hand = arm.hand(arm.rest)
        self._slides = model.jnt_type == int(mujoco.mjtJoint.mjJNT_SLIDE)
        self.low, self.high = np.where(model.jnt_limited, model.jnt_range.T, [[-np.inf], [np.inf]])

    def at(self, joints: Array) -> Posture:
        twists = (joints - self._rest)[..., None] * self._axes
        turns = from_rotvec(twists * ~self._slides[:, None])
        shifts = self._anchors - rotate(turns, self._anchors) + twists * self._slides[:, None]
        anchors, axes = np.empty_like(twists), np.empty_like(twists)
        position, rotation = np.zeros(3), np.eye(3)
        for j in range(len(self._rest)):
            anchors[:, j] = position + rotation @ self._anchors[j]
            axes[:, j] = rotation @ self._axes[j]
            position, rotation = position + rotate(rotation, shifts[:, j]), rotation @ turns[:, j]
        hand = position + rotation @ self._hand[0], rotation @ self._hand[1]
        return Posture(joints, *hand, anchors, axes)

    def toward(self, now: Posture, position: Array, rotation: Array) -> Posture:
        """One step of damped least squares, in which a joint at its stop takes no part."""
        shift, turn = now.error(position, rotation).swapaxes(0, 1)
        shift, turn = shorten(shift, _LONGEST_STEP_M), shorten(turn, _LONGEST_TURN_RAD)
        error = np.concatenate([shift, _METRES_PER_RADIAN * turn], 1)[..., None]
        slides = self._slides[:, None]
        linear = np.where(slides, now.axes, cross(now.axes, now.position[:, None] - now.anchors))
        columns = np.concatenate([linear, _METRES_PER_RADIAN * now.axes * ~slides], 2)
        pull = (columns @ error)[..., 0]
        columns[np.where(pull < 0, now.joints <= self.low, now.joints >= self.high)] = 0
        normal = columns.swapaxes(1, 2) @ columns + _DAMPING * np.eye(6)
        step = (columns @ np.linalg.solve(normal, error))[..., 0]
        return self.at((now.joints + step).clip(self.low, self.high))

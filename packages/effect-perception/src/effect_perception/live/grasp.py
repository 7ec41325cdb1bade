"""What the hand's pose says about an entity that the cameras may not see."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from effect_perception.live.freedom import Slider
from effect_perception.live.values import Gripper
from effect_perception.poses import UP, Poses

__all__ = ["Grasp", "gap_to", "grips", "pushed"]

_SHUT = 0.0008
"""Fingers that are nearer than this have nothing between them."""
_CLOSING = 0.01
"""Metres a second."""


@dataclass(frozen=True)
class Grasp:
    """A hand and what it holds, at one instant."""

    gripper: Gripper
    held: Poses
    slider: Slider | None

    def pose(self, gripper: Gripper) -> Poses:
        """Where the entity is when the hand is there, unless it has slipped."""
        then = self.gripper
        turn, shift = gripper.rotation @ then.rotation.T, gripper.position - then.position
        if self.slider:
            spin = Rotation.from_matrix(turn).as_rotvec()
            return self.slider.dragged(self.held, then.position, shift, spin)
        return self.held.moved(turn, then.position, shift)


def grips(before: Gripper, now: Gripper, seconds: float) -> bool:
    """Told to close, and stopped by something."""
    stopped = before.opening - now.opening < _CLOSING * seconds + 2e-4
    return before.squeezing and now.squeezing and stopped and now.opening > _SHUT


def gap_to(pose: Poses, gripper: Gripper) -> float:
    """How far the point between the fingers is outside the box."""
    return float(np.linalg.norm((np.abs(pose.to_own(gripper.position)) - pose.half).clip(0)))


def pushed(pose: Poses, before: Gripper, now: Gripper, slider: Slider | None) -> Poses:
    """Moved just enough that a fingertip which has gone further into the box does not."""
    shift = now.position - before.position
    sides = np.outer([-1, 1], now.rotation[:, 1] * (now.opening / 2 + 0.004))
    depths = [
        (pose.half - np.abs(pose.to_own(hand.position + sides))).min(1).max()
        for hand in (before, now)
    ]
    share = (depths[1] - max(depths[0], 0)) / (np.linalg.norm(shift) + 1e-9)
    if share <= 0:
        return pose
    if slider:
        return slider.dragged(pose, now.position, min(share, 1) * shift, np.zeros(3))
    return pose.moved(np.eye(3), pose.centre, min(share, 1) * shift * (1 - UP))

"""The ways in which an entity can move: rows of shift and turn, each of a likely size."""

from dataclasses import dataclass

import numpy as np
from effect_spec import Entity, Joint
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array
from effect_perception.poses import Poses, unit

__all__ = ["Slider", "freedom_of"]

_STANDING = np.array([0.02, 0.02, 0.004, 0.008, 0.008, 0.3])
_LOOSE = np.array([0.01, 0.01, 0.01, 0.12, 0.12, 0.12])


def freedom_of(entity: Entity, pose: Poses, *, standing: bool) -> Array:
    """What stands on something slides and turns; what is held or falling may also tip."""
    rows = np.diag(_STANDING if standing else _LOOSE)
    if entity.is_symmetric:
        rows[:, 3:] -= np.outer(rows[:, 3:] @ pose.axes[:, 2], pose.axes[:, 2])
    return rows


@dataclass(frozen=True)
class Slider:
    """A joint in its entity's own frame. `zero` is always the entity's pose at position 0."""

    is_hinge: bool
    axis: Array
    origin: Array
    range: tuple[float, float]

    @classmethod
    def of(cls, joint: Joint, written: Poses) -> "Slider":
        is_hinge = joint.type == "hinge"
        most = np.pi if is_hinge else 0.5
        axis = unit(np.array(joint.axis)) @ written.axes
        origin = written.to_own(np.array(joint.origin))
        return cls(is_hinge, axis, origin, joint.range or (-most, most))

    def at(self, zero: Poses, position: float) -> Poses:
        travel = zero.axes @ self.axis * position
        if not self.is_hinge:
            return zero.moved(np.eye(3), zero.centre, travel)
        turn = Rotation.from_rotvec(travel).as_matrix()
        return zero.moved(turn, zero.from_own(self.origin), np.zeros(3))

    def position(self, zero: Poses, pose: Poses) -> float:
        change = zero.turn_to(pose) if self.is_hinge else pose.centre - zero.centre
        return float(change @ zero.axes @ self.axis)

    def _motion(self, pose: Poses, point: Array) -> Array:
        axis = pose.axes @ self.axis
        return np.cross(axis, point - pose.from_own(self.origin)) if self.is_hinge else axis

    def freedom(self, pose: Poses) -> Array:
        turn = pose.axes @ self.axis * self.is_hinge
        twist = np.append(self._motion(pose, pose.centre), turn)
        return np.asarray(3 * self.stride(pose) * twist[None])

    def stride(self, pose: Poses) -> float:
        """The change of position that moves the farthest corner by a centimetre."""
        return 0.01 / float(np.linalg.norm(self._motion(pose, pose.keypoints()), axis=-1).max())

    def dragged(self, pose: Poses, point: Array, shift: Array, turn: Array) -> Poses:
        """Where a hand that holds it at `point` takes it, by this shift and rotation vector."""
        motion, spin = self._motion(pose, point), pose.axes @ self.axis * self.is_hinge
        # A knob is held on its axis, where only the hand's turn says anything.
        lever = 0.01**2
        change = (motion @ shift + lever * spin @ turn) / (motion @ motion + lever * spin @ spin)
        return self.at(pose, float(change))

    def sweep(self, zero: Poses) -> list[Poses]:
        low, high = self.range
        count = min(int((high - low) / self.stride(zero)) + 2, 60)
        return [self.at(zero, position) for position in (0.0, *np.linspace(low, high, count))]

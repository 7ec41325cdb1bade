"""The pose that the impedance controller pulls toward, moved a little at each tick.

It is sent with no velocity feed-forward, so a pose that is left standing is a pose to rest at.
"""

import numpy as np

from pewam_control.franka.cell import Cell
from pewam_control.franka.envelope import JOINT_HIGH, JOINT_LOW, Reading, joint_room
from pewam_control.geometry import Array, angle, from_rotvec, norm, shorten, to_rotvec

__all__ = ["DAMPING", "STIFFNESS", "TURN_LEASH", "Ramp", "cruise", "leash", "target_box"]

STIFFNESS = (2000.0, 80.0)
"""N/m and Nm/rad."""
DAMPING = (150.0, 5.0)
TURN_LEASH = 0.1
_CRUISE = 0.65
_MARGIN, _FLOOR_MARGIN = 0.015, 0.005
_WALL_S, _CREEP = 0.2, 0.015
_FREE_TURN, _LEAST_TURN = 0.03, 0.25
_JOINT_ROOM = 0.15
_PALM = np.array([[x, y, z] for x in (-0.04, 0.04) for y in (-0.105, 0.105) for z in (-0.04, -0.2)])


def target_box(low: Array, high: Array) -> tuple[Array, Array]:
    """The corners that targets stay within. The floor's margin is thin, to reach flat things."""
    return low + np.array([_MARGIN, _MARGIN, _FLOOR_MARGIN]), high - _MARGIN


def leash(cell: Cell) -> float:
    """The farthest that the pose leads the hand: a blocked hand presses with 2/3 of the limit."""
    return 2 / 3 * cell.limits.force / STIFFNESS[0]


def cruise(cell: Cell) -> tuple[float, float]:
    """Speed and turn rate, with room under the limits for the spring's overshoot."""
    against_damping = 0.75 * leash(cell) * STIFFNESS[0] / DAMPING[0]
    return min(_CRUISE * cell.limits.speed, against_damping), _CRUISE * cell.limits.turn_speed


class Ramp:
    def __init__(self, cell: Cell, start: Reading) -> None:
        self._cell = cell
        self._low, self._high = target_box(cell.low, cell.high)
        self.position, self.rotation = start.position, start.rotation

    def inside(self, position: Array, rotation: Array) -> Array:
        """The nearest position in the workspace at which the palm, too, is above its floor."""
        floor = self._low.copy()
        floor[2] -= min(float((_PALM @ rotation[2]).min()), 0.0)
        return np.asarray(np.minimum(np.maximum(position, floor), self._high))

    def seconds_to(self, position: Array, rotation: Array) -> float:
        speed, turn_speed = cruise(self._cell)
        far, turn = norm(position - self.position), angle(rotation, self.rotation)
        return float(max(far / speed, turn / turn_speed))

    def advance(
        self, position: Array, rotation: Array, share: float, dt: float, now: Reading
    ) -> None:
        """Go `share` of the way to a pose in `dt` seconds, or as much of that as is allowed."""
        speed, turn_speed = cruise(self._cell)
        # Through the joints' friction, a torque on the hand pulls it millimetres off its target.
        turning = float(np.clip(-self._cell.outside(now.position) / _FREE_TURN, _LEAST_TURN, 1))
        move = shorten(share * (position - self.position), speed * dt)
        turn = shorten(share * to_rotvec(rotation @ self.rotation.T), turning * turn_speed * dt)
        # Slowing toward a wall keeps the overshoot inside the margin.
        room = np.maximum(np.array([self.position - self._low, self._high - self.position]), 0)
        most = (room / _WALL_S + _CREEP) * dt
        move, turn = self._spare_joints(np.clip(move, -most[0], most[1]), turn, dt, now)
        lead = to_rotvec(from_rotvec(turn) @ self.rotation @ now.rotation.T)
        self.rotation = from_rotvec(shorten(lead, turning * TURN_LEASH)) @ now.rotation
        self.position = now.position + shorten(
            self.position + move - now.position, leash(self._cell)
        )

    def _spare_joints(
        self, move: Array, turn: Array, dt: float, now: Reading
    ) -> tuple[Array, Array]:
        """Drops the part that drives a joint into its limit, and slows near a singularity."""
        j = now.jacobian
        inverse = np.linalg.solve(j @ j.T + 1e-4 * np.eye(6), j).T
        by_move, by_turn = inverse[:, :3] @ move, inverse[:, 3:] @ turn
        outward = np.sign(now.joints - (JOINT_LOW + JOINT_HIGH) / 2)
        outward *= joint_room(now.joints) < _JOINT_ROOM
        moves, turns = ((outward * by).max() <= 0.02 * dt for by in (by_move, by_turn))
        most = _CRUISE * self._cell.limits.joint_speed * dt
        scale = most / max(np.abs(moves * by_move + turns * by_turn).max(), most)
        return moves * scale * move, turns * scale * turn

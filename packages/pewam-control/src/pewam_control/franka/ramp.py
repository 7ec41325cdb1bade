"""The pose that the impedance controller pulls toward, moved a little at each tick.

It is sent with no velocity feed-forward, so a pose that is left standing is a pose to rest at.
"""

import numpy as np

from pewam_control.franka.arm_model import ArmModel
from pewam_control.franka.cell import Cell
from pewam_control.franka.envelope import MOMENT, Reading
from pewam_control.geometry import UP, Array, angle, from_rotvec, norm, shorten, to_rotvec
from pewam_control.protocols import STEP_S

__all__ = [
    "DAMPING",
    "JOINT_ROOM",
    "POSTURE",
    "STIFFNESS",
    "TICK_S",
    "TURN_LEASH",
    "Ramp",
    "cruise",
    "resting_pose",
    "target_box",
]

STIFFNESS = (2000.0, 80.0)
"""N/m and Nm/rad."""
DAMPING = (150.0, 5.0)
POSTURE = (5.0, 3.0)
"""The null space's spring in Nm/rad, and its most torque."""
TURN_LEASH = 2 / 3 * MOMENT / STIFFNESS[1]
JOINT_ROOM = 0.15
TICK_S = 0.005
_EARLY_S = 0.015
"""A step ends this much early, so that the next is planned while the arm moves."""
_BEHIND_S = 0.025
"""A stop aims at where the hand was this long ago, since braking takes time to build up."""
_CRUISE = 0.65
_FASTEST = 0.12
"""m/s. Torque may change by only 1 Nm a millisecond, so from 0.2 m/s a stop takes 11 mm."""
_MARGIN, _FLOOR_MARGIN = 0.015, 0.005
_WALL_S, _CREEP = 0.2, 0.015
_FREE_TURN, _LEAST_TURN = 0.03, 0.4
_PALM = np.array([[x, y, z] for x in (-0.04, 0.04) for y in (-0.105, 0.105) for z in (-0.04, -0.2)])


def target_box(low: Array, high: Array) -> tuple[Array, Array]:
    """The corners that targets stay within. The floor's margin is thin, to reach flat things."""
    return low + np.array([_MARGIN, _MARGIN, _FLOOR_MARGIN]), high - _MARGIN


def _leash(cell: Cell) -> float:
    """The farthest that the pose leads the hand: a blocked hand presses with 2/3 of the limit."""
    return 2 / 3 * cell.limits.force / STIFFNESS[0]


def cruise(cell: Cell) -> tuple[float, float]:
    """Speed and turn rate, with room under the limits for the spring's overshoot."""
    against_damping = 0.75 * np.array([_leash(cell), TURN_LEASH]) * STIFFNESS / DAMPING
    allowed = _CRUISE * np.array([cell.limits.speed, cell.limits.turn_speed])
    speed, turn_speed = np.minimum(allowed, against_damping).tolist()
    return min(speed, _FASTEST), turn_speed


def resting_pose(now: Reading) -> tuple[Array, Array]:
    """The pose that brakes the hand where it is. The spring must go on bearing the load."""
    bearing = UP * max(float(now.wrench[2]), 0.0) / STIFFNESS[0]
    return now.position + bearing - _BEHIND_S * now.twist[:3], now.rotation


class Ramp:
    """One thread may `aim` while another calls `advance`."""

    def __init__(self, cell: Cell, model: ArmModel, start: Reading) -> None:
        self._cell, self._model = cell, model
        self._low, self._high = target_box(cell.low, cell.high)
        self.position, self.rotation = start.position, start.rotation
        self._goal, self._clock = (start.position, start.rotation, 0.0), 0.0

    def aim(self, position: Array, rotation: Array) -> float:
        """Go to a pose in one step, or as slowly as the limits demand. Returns the seconds due."""
        position, begins = self.inside(position, rotation), max(self._goal[2], self._clock)
        speed, turn_speed = cruise(self._cell)
        far, turn = norm(position - self.position), angle(rotation, self.rotation)
        due = max(begins + STEP_S, self._clock + float(max(far / speed, turn / turn_speed)))
        self._goal = position, rotation, due
        return due - begins

    @property
    def arriving(self) -> bool:
        return self._clock >= self._goal[2] - _EARLY_S

    def inside(self, position: Array, rotation: Array) -> Array:
        """The nearest position in the workspace at which the palm, too, is above its floor."""
        floor = self._low.copy()
        floor[2] -= min(float((_PALM @ rotation[2]).min()), 0.0)
        return np.asarray(np.minimum(np.maximum(position, floor), self._high))

    def advance(self, now: Reading, dt: float) -> None:
        """Go the share of the way that is due in `dt` seconds, or as much of it as is allowed."""
        position, rotation, due = self._goal
        share = dt / max(due - self._clock, dt)
        self._clock += dt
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
        bearing = now.position + UP * now.weight / STIFFNESS[0]
        self.position = bearing + shorten(self.position + move - bearing, _leash(self._cell))

    def _spare_joints(
        self, move: Array, turn: Array, dt: float, now: Reading
    ) -> tuple[Array, Array]:
        """Drops the part that drives a joint into its limit, and slows near a singularity."""
        j = now.jacobian
        inverse = np.linalg.solve(j @ j.T + 1e-4 * np.eye(6), j).T
        by_move, by_turn = inverse[:, :3] @ move, inverse[:, 3:] @ turn
        outward = np.sign(now.joints - (self._model.low + self._model.high) / 2)
        outward *= self._model.room(now.joints) < JOINT_ROOM
        moves, turns = ((outward * by).max() <= 0.02 * dt for by in (by_move, by_turn))
        most = _CRUISE * self._cell.limits.joint_speed * dt
        scale = most / max(np.abs(moves * by_move + turns * by_turn).max(), most)
        return moves * scale * move, turns * scale * turn

"""Changes to franky-sim 1.0.4's gripper server, through its internals, to be as a real hand is."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from franky_sim.franka_gripper_protocol import GripperCommand, GripperCommandStatus
from franky_sim.franka_gripper_server import _MotionState
from franky_sim.franka_server import BaseCommand

__all__ = ["HandLink"]

_READ_S = 0.1
_LEAST_FORCE = 30.0
_STALL_S, _ARRIVED = 100.0, 0.002


class HandLink:
    """Sends its state ten times a second, acts after a delay, and grips with 30 N or more.

    A move that meets something stalls, and the hand takes no other command meanwhile. A real one
    heeds a stop about half the time; this one only if `heeds_stop` is set.
    """

    def __init__(self, server: Any, robot: Any, clock: Callable[[], float], delay: float) -> None:
        self._server, self._robot, self._clock, self._delay = server, robot, clock, delay
        self._pending: list[tuple[float, Callable[[], None]]] = []
        self._unheeded: list[Callable[[], None]] = []
        self._sent = (0.0, 0.0)
        self.reset()
        self._send, server.send_state = server.send_state, self._tick
        grasp, start_move, stop = server.start_grasp, server.start_move, server.stop
        check_motion = server._check_motion_state

        def squeeze(width: float, speed: float, force: float, *rest: Any) -> None:
            self.force = force = max(force, _LEAST_FORCE)
            grasp(width, speed, force, *rest)
            # Its fingers are springs, which would hold a 4 mm wall with 2 N whatever was asked.
            robot.set_hand_goal(width - force / 500, speed, force)

        def move(width: float, *rest: Any) -> None:
            self._moved_at = clock()
            start_move(max(robot.hand_width, 0.0) if self.jammed else width, *rest)

        def stopping(*arguments: Any) -> None:
            self.stops += 1
            self._unheeded.append(partial(stop, *arguments))
            if self.heeds_stop:
                self._abort()

        server.start_grasp = partial(self._defer, squeeze)
        server.start_move, server.stop = partial(self._defer, move), stopping
        server._check_motion_state = lambda: self._short_of_its_goal() or check_motion()

    def reset(self) -> None:
        self.commands, self.delay, self._server._is_grasping = 0, self._delay, False
        self.stops, self.force, self._moved_at = 0, 0.0, 0.0
        self.jammed = self.heeds_stop = False
        self._abort()
        self._server.reset_state()
        self._pending.clear()
        self._robot.set_hand_goal(0.08, 0.05, 70.0)

    def _abort(self) -> None:
        server = self._server
        if server._motion_state is _MotionState.MOVING:
            move = server._pending_tcp_socket, GripperCommand.kMove, server._pending_command_id
            BaseCommand.send_response(*move, GripperCommandStatus.kAborted, b"", "H", "H")
            server._motion_state = _MotionState.IDLE
        self._answer_stops()

    def _answer_stops(self) -> None:
        while self._unheeded:
            self._unheeded.pop()()

    def _short_of_its_goal(self) -> bool:
        return bool(
            self._server._motion_state is _MotionState.MOVING
            and abs(self._robot.hand_width - self._server._goal_width) > _ARRIVED
            and self._clock() < self._moved_at + _STALL_S
        )

    def _defer(self, action: Callable[..., None], *arguments: Any) -> None:
        self.commands += 1
        self._pending.append((self._clock(), partial(action, *arguments)))

    def _tick(self) -> None:
        now = self._clock(), time.monotonic()
        if self._server._motion_state is not _MotionState.MOVING:
            self._answer_stops()
            if self._pending and now[0] >= self._pending[0][0] + self.delay:
                self._pending.pop(0)[1]()
        # A slowed simulator must still be heard from within libfranka's one second.
        if now[0] - self._sent[0] >= _READ_S or now[1] - self._sent[1] >= 3 * _READ_S:
            self._sent = now
            self._send()

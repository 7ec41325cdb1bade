"""Changes to franky-sim 1.0.4's servers, through their internals: faults, and a realistic hand."""

import select
import struct
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from franky_sim.franka_robot_protocol import (
    AutomaticErrorRecoveryCommand,
    MoveStatus,
    RobotCommand,
    RobotMode,
)
from franky_sim.franka_server import BaseCommand, ConnectCommand, MessageHeader

from pewam_control.protocols import SetupError

__all__ = ["ArmLink", "HandLink"]

_REFLEX_FLAGS = {"reflex": 7, "late packets": 25}
_READ_S = 0.1
_CONNECT = ConnectCommand.handle


class ArmLink:
    def __init__(self, server: Any) -> None:
        self._server, self._overrides = server, dict[str, Any]()
        self._answering = False
        self.reset()
        server._get_state_bytes = lambda: server.robot_state.replace(**self._overrides).pack_state()
        recover, start = AutomaticErrorRecoveryCommand.handle, server.start_motion

        def recovering(command: Any, server: Any) -> None:
            self._overrides = {}
            recover(command, server)

        def starting(*arguments: Any) -> None:
            self.motions += 1
            start(*arguments)

        AutomaticErrorRecoveryCommand.handle, server.start_motion = recovering, starting

    def reset(self) -> None:
        self._overrides, self.frozen, self.motions = {}, False, 0
        ConnectCommand.handle = _CONNECT
        self._server.robot.set_NE_T_EE(tuple(np.eye(4).ravel()))
        self._server.reset_state()

    @property
    def moving(self) -> bool:
        return bool(self._server.current_motion_id)

    def await_command(self) -> None:
        """Steps in time with the controller, so that a busy computer cannot unsettle the arm."""
        link = self._server._FrankaServer__udp_socket
        patience = 0.05 if self._answering else 0.001
        self._answering = bool(self.moving and link and select.select([link], [], [], patience)[0])

    def inject(self, fault: str) -> None:
        if fault in _REFLEX_FLAGS:
            flags = tuple(index == _REFLEX_FLAGS[fault] for index in range(41))
            self._abort(MoveStatus.kReflexAborted, RobotMode.kReflex)
            self._overrides |= {"errors": flags, "reflex_reason": flags}
        elif fault == "user stop":
            self._abort(MoveStatus.kEmergencyAborted, RobotMode.kUserStopped)
        elif fault == "force":
            self._overrides = {"O_F_ext_hat_K": (0.0, 0.0, 35.0, 0.0, 0.0, 0.0)}
        elif fault == "link lost":
            self._server.reset_state()
        elif fault == "frozen state":
            self.frozen = True
        elif fault == "other tool":
            self._server.robot.set_NE_T_EE((1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0.05, 1))
        elif fault == "old server":
            ConnectCommand.handle = _refuse_version
        else:
            raise SetupError(f"there is no fault {fault!r} to inject")

    def _abort(self, status: Any, mode: Any) -> None:
        server, motion = self._server, self._server.current_motion_id
        server.stop_motion(send_preemption_signal=False)
        server.reset_current_motion_id()
        self._overrides = {"robot_mode": mode}
        if motion:
            BaseCommand.send_response(server._tcp_socket, RobotCommand.kMove, motion, status)


def _refuse_version(command: Any, server: Any, command_type_struct: str = "I") -> None:
    """As a Panda, whose server is version 5, answers a newer library."""
    header = MessageHeader(command.command_type, command.command_id, 8)
    command.client_socket.sendall(header.to_bytes(command_type_struct) + struct.pack("<BH5x", 1, 5))


class HandLink:
    """Sends its state ten times a second, acts after a delay, and grips with the force asked."""

    def __init__(self, server: Any, robot: Any, clock: Callable[[], float], delay: float) -> None:
        self._server, self._robot, self._clock, self._delay = server, robot, clock, delay
        self._pending: list[tuple[float, Callable[[], None]]] = []
        self._sent = (0.0, 0.0)
        self.reset()
        self._send, server.send_state = server.send_state, self._tick
        grasp, start_move = server.start_grasp, server.start_move

        def squeeze(width: float, speed: float, force: float, *rest: Any) -> None:
            grasp(width, speed, force, *rest)
            # Its fingers are springs, which would hold a 4 mm wall with 2 N whatever was asked.
            robot.set_hand_goal(width - force / 500, speed, force)

        def move(width: float, *rest: Any) -> None:
            start_move(robot.hand_width if self.jammed else width, *rest)

        server.start_grasp = partial(self._defer, squeeze)
        server.start_move = partial(self._defer, move)

    def reset(self) -> None:
        self.commands, self.delay, self._server._is_grasping = 0, self._delay, False
        self.jammed = False
        self._pending.clear()
        self._robot.set_hand_goal(0.08, 0.05, 70.0)

    def _defer(self, action: Callable[..., None], *arguments: Any) -> None:
        self.commands += 1
        self._pending.append((self._clock(), partial(action, *arguments)))

    def _tick(self) -> None:
        now = self._clock(), time.monotonic()
        if self._pending and now[0] >= self._pending[0][0] + self.delay:
            self._pending.pop(0)[1]()
        # A slowed simulator must still be heard from within libfranka's one second.
        if now[0] - self._sent[0] >= _READ_S or now[1] - self._sent[1] >= 3 * _READ_S:
            self._sent = now
            self._send()

"""Changes to franky-sim 1.0.4's arm server, through its internals: forces, reflexes and faults."""

import select
import struct
from typing import Any

import numpy as np
from franky_sim.franka_robot_protocol import (
    AutomaticErrorRecoveryCommand,
    MoveCommand,
    MoveStatus,
    RobotCommand,
    RobotMode,
    SetCollisionBehaviorCommand,
)
from franky_sim.franka_server import BaseCommand, ConnectCommand, MessageHeader

from pewam_control.franka.twin.world import World
from pewam_control.geometry import Array
from pewam_control.protocols import SetupError

__all__ = ["ArmLink"]

_REFLEX_FLAGS = {"joint reflex": 6, "reflex": 7, "late packets": 25}
_FELT = {"force": (35.0, 0, 0, 0, 0, 0), "torque": (0, 0, 0, 0, 0, 8.0)}
"""Wrenches that are added to what the sensors report."""
_NOT_POSSIBLE = 1
_SINGULAR, _STILL_RAD_S = 0.05, 0.1
"""The robot's own thresholds for these are not published."""
_CONNECT = ConnectCommand.handle


class ArmLink:
    def __init__(self, server: Any, world: World) -> None:
        self._server, self._world = server, world
        self._answering = False
        self._overrides: dict[str, Any]
        self.reset()
        server._get_state_bytes = self._state_bytes
        recover, move = AutomaticErrorRecoveryCommand.handle, MoveCommand.handle
        take_packet = server._handle_udp_command

        def recovering(command: Any, server: Any) -> None:
            if self._mode == RobotMode.kUserStopped:
                command.reply(_NOT_POSSIBLE)
            else:
                self._overrides = {}
                recover(command, server)

        def moving(command: Any, server: Any) -> None:
            if self._mode is None:
                self.motions += 1
                move(command, server)
            else:
                command.reply(MoveStatus.kCommandNotPossibleRejected)

        def setting_thresholds(command: Any, _: Any) -> None:
            if self._mode == RobotMode.kReflex:
                command.reply(_NOT_POSSIBLE)
            else:
                torques = command.upper_torque_thresholds_nominal
                self.thresholds = np.array(torques + command.upper_force_thresholds_nominal)
                command.reply(0)

        def taking(packet: bytes) -> None:
            # The last byte ends a torque motion, which the robot accepts only at rest.
            if packet[-1] and self.moving and np.abs(world.data.qvel[:7]).max() > _STILL_RAD_S:
                self.inject("joint reflex")
            else:
                take_packet(packet)

        AutomaticErrorRecoveryCommand.handle, MoveCommand.handle = recovering, moving
        SetCollisionBehaviorCommand.handle, server._handle_udp_command = setting_thresholds, taking

    def reset(self) -> None:
        self._overrides = {}
        self.frozen, self.motions = False, 0
        self.thresholds = np.full(13, np.inf)
        """Of the reflex: seven joint torques, then a wrench."""
        self._felt: Array = np.zeros(7)
        ConnectCommand.handle = _CONNECT
        self._server.robot.set_NE_T_EE(tuple(np.eye(4).ravel()))
        self._server.reset_state()

    @property
    def moving(self) -> bool:
        return bool(self._server.current_motion_id)

    @property
    def _mode(self) -> Any:
        """The robot's mode, if it is neither idle nor moving."""
        return self._overrides.get("robot_mode")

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
        elif fault in _FELT:
            self._felt = np.array(_FELT[fault]) @ self._world.jacobian()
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

    def _state_bytes(self) -> bytes:
        torques, wrench = self._world.sensors.torques + self._felt, np.zeros(6)
        if np.abs(torques).max() > 0.01:
            solved, _, _, gains = np.linalg.lstsq(self._world.jacobian().T, torques)
            wrench = solved * (gains.min() > _SINGULAR)
            over = np.abs(np.concatenate([torques, wrench])) > self.thresholds
            if self.moving and over.any():
                self.inject("joint reflex" if over[:7].any() else "reflex")
        felt = {"tau_ext_hat_filtered": torques.tolist(), "O_F_ext_hat_K": wrench.tolist()}
        return bytes(self._server.robot_state.replace(**felt, **self._overrides).pack_state())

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

"""Clears a reflex without franky, whose constructor sends a setting that a reflex refuses."""

import socket
import struct

from pewam_control.protocols import SetupError

__all__ = ["recover"]

_PORT, _TIMEOUT_S = 1337, 10.0
_HEADER = struct.Struct("<III")
"""The command, its number in the session, and the message's size."""
_CONNECT, _NEWEST = 0, 10


def _ask(link: socket.socket, command: int, payload: bytes = b"") -> bytes:
    link.sendall(_HEADER.pack(command, command, _HEADER.size + len(payload)) + payload)
    with link.makefile("rb") as replies:
        return replies.read(_HEADER.unpack(replies.read(_HEADER.size))[2] - _HEADER.size)


def _recover(address: str, version: int) -> int | None:
    """The robot's version if it is another, and otherwise None once it has recovered."""
    with (
        socket.create_connection((address, _PORT), _TIMEOUT_S) as link,
        socket.socket(link.family, socket.SOCK_DGRAM) as states,
    ):
        states.bind((link.getsockname()[0], 0))
        greeting = _ask(link, _CONNECT, struct.pack("<HH", version, states.getsockname()[1]))
        refused, spoken = struct.unpack_from("<BH", greeting)
        if refused:
            return int(spoken)
        # AutomaticErrorRecovery. Version 6 dropped two commands from before it in the list.
        if status := _ask(link, 12 if version < 6 else 10)[0]:
            raise SetupError(
                f"the robot refused to recover (status {status}). Release the user stop, and "
                "follow what Desk says: some errors must be cleared there"
            )
    return None


def recover(address: str) -> None:
    try:
        if (version := _recover(address, _NEWEST)) and _recover(address, version):
            raise SetupError(f"the robot refused its own protocol version, {version}")
    except (OSError, struct.error, IndexError) as error:
        raise SetupError(f"cannot ask the arm at {address} to recover ({error})") from error

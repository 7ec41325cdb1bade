"""A network with nothing but loopback: franky-sim and libfranka bind UDP on every interface."""

import ctypes
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pewam_control.protocols import SetupError

__all__ = ["private_network"]

_CLONE_NEWNET, _GET_FLAGS, _SET_FLAGS, _UP = 0x40000000, 0x8913, 0x8914, 1
_REQUEST = struct.Struct("16sH22x")


def _flags(request: int, interface: str, flags: int = 0) -> int:
    import fcntl

    with socket.socket() as handle:
        reply = fcntl.ioctl(handle, request, _REQUEST.pack(interface.encode(), flags))
    return int(_REQUEST.unpack(reply)[1])


@contextmanager
def private_network() -> Iterator[None]:
    """Moves this thread, and the threads and processes that it starts, into a new namespace.

    If loopback is already all that it has, it stays.
    """
    if sys.platform != "linux":
        raise SetupError("franky-sim needs Linux, for franky and for a network namespace")
    if [name for _, name in socket.if_nameindex() if _flags(_GET_FLAGS, name) & _UP] == ["lo"]:
        yield
        return
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open("rb") as outer:
        if libc.unshare(_CLONE_NEWNET):
            raise SetupError(
                "franky-sim needs a network namespace, which was refused "
                f"({os.strerror(ctypes.get_errno())}): start the command with `unshare -rn` or, "
                "where that is denied, with a clone's `tools/loopback_only`"
            )
        try:
            _flags(_SET_FLAGS, "lo", _UP)
            yield
        finally:
            # Under `unshare -rn` this cannot fail either: the outer network is that command's.
            libc.setns(outer.fileno(), _CLONE_NEWNET)

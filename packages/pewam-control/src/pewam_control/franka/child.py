"""A module that runs as a child process and answers calls, one line of JSON each way."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any, cast

import numpy as np

from pewam_control.protocols import SetupError

__all__ = ["Child", "answer", "serve"]


def _line(value: Any) -> bytes:
    return json.dumps(value, default=np.ndarray.tolist).encode() + b"\n"


class Child:
    """The child ends when its input closes, so it cannot outlive this process."""

    def __init__(self, module: str) -> None:
        self._module, self._turn = module, threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "OMP_NUM_THREADS": "1", "LP_NUM_THREADS": "0"},
            start_new_session=True,
        )

    def call(self, name: str, **arguments: Any) -> Any:
        """A reply of bytes follows its line raw."""
        requests, replies = (
            cast(IO[bytes], p) for p in (self._process.stdin, self._process.stdout)
        )
        with self._turn:
            with suppress(BrokenPipeError):
                requests.write(_line([name, arguments]))
                requests.flush()
            reply = json.loads(replies.readline() or _line({"error": f"{self._module} ended"}))
            if "error" in reply:
                raise SetupError(reply["error"])
            return replies.read(reply["bytes"]) if "bytes" in reply else reply["value"]

    def close(self) -> None:
        with self._turn:
            try:
                self._process.communicate(timeout=10)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.communicate()


def answer(line: bytes, server: object, refusal: type[Exception] = SetupError) -> None:
    """In the child: carry out one call and write its reply. A `refusal` is raised in the parent."""
    name, arguments = json.loads(line)
    try:
        value = getattr(server, name)(**arguments)
        raw = isinstance(value, bytes)
        reply = _line({"bytes": len(value)}) + value if raw else _line({"value": value})
    except refusal as error:
        reply = _line({"error": str(error)})
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


def serve(server: object, refusal: type[Exception] = SetupError) -> None:
    """In the child: answer calls until the parent ends. What libraries print goes to stderr."""
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        answer(line, server, refusal)

"""Whether this computer can keep the robot's 1 kHz loop.

libfranka's own check is not used. Up to 0.17 it comes only when a motion starts, and it reads a
file that mainline PREEMPT_RT kernels do not have.
"""

import os
import platform
from contextlib import suppress
from pathlib import Path

from pewam_control.protocols import SetupError

__all__ = ["require_realtime", "yield_to_control_thread"]

_FLAG = Path("/sys/kernel/realtime")
_OTHERWISE = "or set `realtime = false` under [robot] and accept stops for late packets"


def require_realtime() -> None:
    """Gives the calling thread real-time priority, or raises `SetupError`."""
    flagged = _FLAG.exists() and _FLAG.read_text().strip() == "1"
    if not (flagged or "PREEMPT_RT" in platform.version().split()):
        raise SetupError(f"this kernel is not PREEMPT_RT. Boot one, {_OTHERWISE}")
    try:
        highest = os.sched_param(os.sched_get_priority_max(os.SCHED_FIFO))
        os.sched_setscheduler(0, os.SCHED_FIFO, highest)
    except OSError as error:
        raise SetupError(
            f"real-time priority was refused ({error.strerror}). Give your user `rtprio 99` in "
            f"/etc/security/limits.conf and log in again, {_OTHERWISE}"
        ) from error


def yield_to_control_thread() -> None:
    """franky's 1 kHz thread has inherited this one's priority, and must not queue behind it."""
    with suppress(OSError):
        if (priority := os.sched_getparam(0).sched_priority) > 1:
            os.sched_setparam(0, os.sched_param(priority - 1))

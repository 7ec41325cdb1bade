"""What stops the arm, what to do about it, and the latch that keeps it stopped."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pewam_control.protocols import StopError

__all__ = ["REMEDIES", "Fault", "Halt", "halting_on_signals"]

_AGAIN = "Run the command again when you are ready"
REMEDIES = {
    "reflex": "Clear what the arm met, then run `pewam-franka recover`",
    "late packets": "Use a PREEMPT_RT kernel and a direct cable, close other heavy programs, "
    "then run `pewam-franka recover`",
    "user stop": "Make the cell safe and release the stop. On an FR3, choose Execution in Desk",
    "link lost": "Check the cable, and that FCI is active in Desk: a change of mode can end it",
    "frozen state": "Check the cable and this computer's load",
    "force": "Clear what the hand met, or check the end effector's mass in Desk",
    "torque": "Clear what the hand or the arm met, or take hold nearer the load's centre",
    "payload": "Use a lighter object, or free it if it is stuck",
    "speed": "Check that nothing pushed the arm, and the end effector's mass in Desk",
    "joint limit": "Guide the arm away from the limit, and move the task nearer the table's middle",
    "left the workspace": "Guide the hand back inside, and check its load's weight",
    "gripper": "Clear the fingers and check the hand's cable, then run `pewam-franka open --home`",
    "stale track": "Check the camera's USB 3 cable and this computer's load",
    "lost track": "Put the entity back in plain view of a camera",
    "non-finite output": "Check the model file given with --model",
    "interrupted": _AGAIN,
    "terminated": _AGAIN,
    "internal error": "Please report this, with the log",
}


@dataclass(frozen=True)
class Fault:
    cause: str
    """A key of `REMEDIES`."""
    detail: str

    @property
    def remedy(self) -> str:
        return REMEDIES[self.cause]

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}. {self.remedy}"


class Halt:
    """Keeps the first fault for good. It takes no lock, so a signal handler may trip it."""

    def __init__(self) -> None:
        self._faults: list[Fault] = []

    @property
    def fault(self) -> Fault | None:
        return self._faults[0] if self._faults else None

    def trip(self, cause: str, detail: str) -> None:
        if not self._faults:
            self._faults.append(Fault(cause, detail.rstrip(".")))

    def explain(self, symptom: str, cause: str, detail: str) -> None:
        """Trips, or gives the cause of a fault that was only known by its symptom."""
        if self.fault and self.fault.cause == symptom:
            self._faults[0] = Fault(cause, detail)
        self.trip(cause, detail)

    def check(self) -> None:
        if self._faults:
            raise StopError(str(self._faults[0]))


@contextmanager
def halting_on_signals(halt: Halt) -> Iterator[None]:
    """Signals trip the latch and raise nothing, so a second one cannot cut the stop short."""

    def handle(number: int, _: object) -> None:
        cause = "interrupted" if number == signal.SIGINT else "terminated"
        halt.trip(cause, f"this process got {signal.Signals(number).name}")

    # Ctrl-Z would freeze the control thread in mid-motion.
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP")
    in_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names] if in_main else []
    earlier = [(number, signal.signal(number, handle)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in earlier:
            signal.signal(number, handler)

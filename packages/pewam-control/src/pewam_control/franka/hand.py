"""The Franka Hand, whose reads take 0.1 s and whose commands take about a second."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress

from pewam_control.franka.cell import Cell
from pewam_control.franka.faults import Halt
from pewam_control.franka.library import franky, refusal
from pewam_control.protocols import SetupError

__all__ = ["Fingers", "Hand"]

_SPEED = 0.1
_AIR = 0.001
"""The hand reports a grasp on empty air too, so only its width can tell."""
_SPARE, _WIDER, _NARROWER = 0.003, 0.001, 0.012
"""Openings are rounded up and narrowed reluctantly, so that a wavering policy sends few."""
_LET_GO = 0.004
_LEAST_RANGE = 0.01
_POLL_S = 0.02
_LONGEST_COMMAND_S = 10.0
_STALL_S = 1.5


class Fingers:
    """What the fingers are wanted to do, and how far they have got. It sends nothing."""

    def __init__(self, width: float, max_width: float, *, grasped: bool) -> None:
        self.width, self.max_width, self._grasped = width, max_width, grasped
        self._wanted = self._done = 0.0 if grasped else width
        self._sent_at: float | None = None
        self._held_width: float | None = None

    @property
    def busy(self) -> bool:
        return self._wanted != self._done or self._sent_at is not None

    @property
    def squeezing(self) -> bool:
        return self._wanted == 0

    @property
    def holding(self) -> bool:
        return self._grasped and self.width > _AIR

    @property
    def letting_go(self) -> bool:
        """Told to open, but still closed on what it held."""
        held = self._held_width
        return self.busy and held is not None and self.width < held + _LET_GO

    @property
    def loaded(self) -> bool:
        return self.holding or self.letting_go

    def require_homed(self) -> None:
        """With no range, every opening would be cut to 0, which squeezes."""
        if self.max_width < _LEAST_RANGE:
            raise SetupError("the hand does not know its range: run `pewam-franka open --home`")

    def want(self, opening: float) -> None:
        """An opening of 0 squeezes. Only the latest wish is carried out."""
        self.require_homed()
        if opening == 0:
            self._wanted, self._held_width = 0.0, None
        elif self._wanted == 0 or not self._wanted - _NARROWER < opening <= self._wanted + _WIDER:
            self._held_width = self.width if self._wanted == 0 else self._held_width
            self._wanted = min(opening + _SPARE, self.max_width)

    def _finish(self, opening: float) -> None:
        self._held_width = None if opening else self._held_width
        self._done, self._sent_at = opening, None


class Hand(Fingers):
    """Reads and commands on threads of their own; only `home`, `settle` and `close` block.

    A grasp is never told to stop, which would end the grip. After a fault it is told nothing.
    `clock` is the arm's, where one is connected.
    """

    def __init__(self, cell: Cell, halt: Halt, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._halt, self._force, self._franky = halt, cell.limits.grip_force, franky()
        try:
            self._gripper = self._franky.Gripper(cell.address)
            state = self._gripper.state
        except Exception as error:  # franky's errors share no narrower base class.
            raise refusal("hand", cell.address, error) from error
        super().__init__(max(state.width, 0.0), state.max_width, grasped=state.is_grasped)
        self._reads = 0
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(job,), name="franka-hand", daemon=True)
            for job in (self._read, self._send)
        ]
        for thread in self._threads:
            thread.start()

    def home(self) -> None:
        """Close and open fully, which is how the hand learns its range."""
        try:
            self._gripper.homing()
            state = self._gripper.state
        except Exception as error:
            raise SetupError(f"the hand could not home ({error}); clear its fingers") from error
        self.max_width, self._wanted, self._done = state.max_width, state.width, state.width
        self._await_fresh_width()

    def settle(self) -> None:
        while self.busy and not self._halt.fault:
            time.sleep(_POLL_S)

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join(_LONGEST_COMMAND_S)
        del self._gripper

    def _repeat(self, job: Callable[[], None]) -> None:
        try:
            while not self._closing.wait(_POLL_S):
                job()
        except Exception as error:
            self._halt.trip("gripper", f"the hand failed: {error}")

    def _read(self) -> None:
        state = self._gripper.state
        self.width, self._grasped = max(state.width, 0.0), state.is_grasped
        self._reads += 1
        if (sent := self._sent_at) is not None and self._clock() - sent > _LONGEST_COMMAND_S:
            self._halt.trip("gripper", f"the hand did not answer in {_LONGEST_COMMAND_S:g} s")

    def _await_fresh_width(self) -> None:
        # A read that is under way may date from before the fingers stopped.
        fresh = self._reads + 2
        while self._reads < fresh and not (self._closing.wait(_POLL_S / 4) or self._halt.fault):
            pass

    def _send(self) -> None:
        wanted = self._wanted
        if wanted == self._done or self._halt.fault:
            return
        self._sent_at = self._clock()
        # Fingers that meet something are no fault. The loop judges by their width.
        with suppress(self._franky.CommandException):
            if wanted == 0:
                self._gripper.grasp(0.0, _SPEED, self._force, epsilon_outer=self.max_width)
            else:
                self._move(wanted)
        self._await_fresh_width()
        # Backing away now would carry off what it was meant to leave.
        held = self._held_width
        if held is not None and wanted > held + _LET_GO and abs(self.width - held) < _AIR:
            self._halt.trip("gripper", "the hand was told to let go, and did not open")
        self._finish(wanted)

    def _move(self, width: float) -> None:
        """A move that meets something does not end for minutes, and only at times heeds a stop."""
        move = _in_background(self._gripper.move, width, _SPEED)
        if not (self._ends(move) or self._halt.fault):
            _in_background(self._gripper.stop)
        if self._ends(move):
            move.result()
        else:
            self._halt.trip(
                "gripper",
                f"the fingers met something at {1000 * self.width:.0f} mm and did not "
                f"{'open' if width > self.width else 'close'} to {1000 * width:.0f} mm. The hand "
                "may take no command for two minutes",
            )

    def _ends(self, move: Future[object]) -> bool:
        """Waits for the move, for as long as the fingers keep moving."""
        width, since = self.width, self._clock()
        while not wait([move], _POLL_S).done:
            if abs(self.width - width) > _AIR:
                width, since = self.width, self._clock()
            if self._clock() - since > _STALL_S or self._halt.fault:
                return False
        return True


def _in_background(call: Callable[..., object], *arguments: float) -> Future[object]:
    """Python would wait at its exit for an executor's thread, and franky for its own futures."""
    future: Future[object] = Future()

    def work() -> None:
        try:
            future.set_result(call(*arguments))
        except Exception as error:
            # Its traceback would keep the connection open after `close`.
            future.set_exception(error.with_traceback(None))

    threading.Thread(target=work, name="franka-hand", daemon=True).start()
    return future

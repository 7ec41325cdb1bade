"""The one thread that talks to the arm: it reads, checks, and only then sends.

franky raises the thread that connects to real-time priority, and threads inherit that. Keeping
franky here keeps inference and perception at their ordinary priority.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import numpy as np

from pewam_control.franka.cell import Cell
from pewam_control.franka.envelope import JOINT_HIGH, JOINT_LOW, Reading, breach
from pewam_control.franka.faults import Halt
from pewam_control.franka.library import franky, refusal
from pewam_control.franka.ramp import DAMPING, STIFFNESS, TURN_LEASH, Ramp, leash
from pewam_control.geometry import Array
from pewam_control.protocols import STEP_S

__all__ = ["Arm"]

_TICK_S = 0.005
_LONGEST_TICK_S = 0.02
"""After a hiccup the ramp goes on from where it was, and does not catch up."""
_EARLY_S = 0.015
"""A step returns this much before its end, so that the next is planned while the arm moves."""
_REFLEX = 4 / 3
"""The robot's own collision threshold, as a multiple of the cell's force."""
_LEVER = 2 / 3


class Arm:
    """Only reads until `engage`. After `close` or a fault it cannot be engaged again."""

    reading: Reading
    flange_to_hand: Array
    _goal: tuple[Array, Array, float]
    """A position, a rotation, and when they are due by the clock of the ramp."""

    def __init__(self, cell: Cell, halt: Halt, *, recover: bool = False) -> None:
        self._cell, self._halt, self._franky = cell, halt, franky()
        self._watch: Callable[[], None] | None = None
        self._engaged, self._stopping = threading.Event(), threading.Event()
        self._ticked = threading.Condition()
        self._clock = 0.0
        self.recent: deque[Reading] = deque(maxlen=400)
        connected: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._work, args=(connected, recover), name="franka-arm", daemon=True
        )
        self._thread.start()
        try:
            connected.result()
        except BaseException:
            self._stopping.set()
            raise

    def engage(self, watch: Callable[[], None]) -> None:
        """Take control, holding the present pose. `watch` may trip the latch before each target."""
        self._watch = watch
        self._wait(self._engaged.is_set)

    def require_engaged(self) -> None:
        self._halt.check()
        if not self._engaged.is_set() or self._stopping.is_set():
            raise RuntimeError("the robot takes commands only between `engage` and `close`")

    def step(self, position: Array, rotation: Array) -> float:
        """Go to a pose in one step, or as slowly as the limits demand. Returns the seconds due."""
        self.require_engaged()
        position, begins = self._ramp.inside(position, rotation), max(self._goal[2], self._clock)
        due = max(begins + STEP_S, self._clock + self._ramp.seconds_to(position, rotation))
        self._goal = position, rotation, due
        self._wait(lambda: self._clock >= due - _EARLY_S)
        return due - begins

    def close(self) -> None:
        """Bring the arm to rest and let go of the connection."""
        self._stopping.set()
        self._thread.join()

    def _wait(self, done: Callable[[], bool]) -> None:
        with self._ticked:
            while not (self._halt.fault or done()):
                if not self._thread.is_alive():
                    raise RuntimeError("the arm has been stopped; connect to it again")
                self._ticked.wait(0.05)
        self._halt.check()

    def _work(self, connected: Future[None], recover: bool) -> None:
        library, cell = self._franky, self._cell
        try:
            mode = (
                library.RealtimeConfig.Enforce if cell.realtime else library.RealtimeConfig.Ignore
            )
            force = _REFLEX * cell.limits.force
            robot = library.Robot(
                cell.address,
                default_force_threshold=force,
                default_torque_threshold=_LEVER * force,
                realtime_config=mode,
            )
            if recover:
                robot.recover_from_errors()
            self.flange_to_hand = robot.state.F_T_EE.matrix
            self._read(robot)
        except Exception as error:  # franky's errors share no narrower base class.
            return connected.set_exception(refusal("arm", cell.address, error))
        connected.set_result(None)
        try:
            while not (self._watch or self._stopping.wait(_TICK_S)):
                self._read(robot)
            if self._may_move(robot):
                self._track(robot)
        except Exception as error:
            self._blame(error)
        finally:
            self._come_to_rest(robot)
        return None

    def _read(self, robot: Any) -> Reading:
        state = robot.state
        pose = state.O_T_EE.matrix
        # The robot sends single precision, and franky refuses a rotation that is not orthonormal.
        u, _, vt = np.linalg.svd(pose[:3, :3])
        self.reading = Reading(
            state.time.to_sec(),
            pose[:3, 3].copy(),
            u @ vt,
            np.array(state.q),
            np.array(state.dq),
            robot.model.zero_jacobian(self._franky.Frame.EndEffector, state),
            np.array(state.O_F_ext_hat_K[:3]),
            state.robot_mode.name,
            str(state.current_errors).strip("[]").replace('"', ""),
        )
        self.recent.append(self.reading)
        return self.reading

    def _may_move(self, robot: Any) -> bool:
        if self._stopping.is_set() or self._halt.fault or self._watch is None:
            return False
        # After a reflex `set_target` goes on succeeding; only this raises the error.
        robot.poll_motion()
        if fault := breach(self._read(robot), self._cell):
            self._halt.trip(fault.cause, fault.detail)
        if self._engaged.is_set() and not robot.is_in_control:
            robot.poll_motion()
            self._halt.trip("reflex", "the robot ended the motion")
        self._watch()
        return self._halt.fault is None

    def _track(self, robot: Any) -> None:
        library, last = self._franky, self.reading
        self._ramp = ramp = Ramp(self._cell, last)
        self._goal = last.position, last.rotation, 0.0
        tracker = library.CartesianImpedanceTracker(
            robot,
            translational_stiffness=STIFFNESS[0],
            rotational_stiffness=STIFFNESS[1],
            damping=np.repeat(DAMPING, 3),
            translational_error_clip=np.full(3, leash(self._cell)),
            rotational_error_clip=np.full(3, TURN_LEASH),
            posture_task=library.PostureTask(last.joints, 5.0, max_torque=3.0),
            lower_joint_limits=JOINT_LOW,
            upper_joint_limits=JOINT_HIGH,
            joint_limit_activation_distance=0.15,
        )
        _yield_to_control_thread()
        self._engaged.set()
        heard, pose = time.monotonic(), np.eye(4)
        while True:
            asked = time.monotonic()
            if not self._may_move(robot):
                return
            now = self.reading
            if now.time > last.time:
                dt, heard = min(now.time - last.time, _LONGEST_TICK_S), time.monotonic()
                position, rotation, due = self._goal
                ramp.advance(position, rotation, dt / max(due - self._clock, dt), dt, now)
                pose[:3, :3], pose[:3, 3] = ramp.rotation, ramp.position
                tracker.set_target(library.Affine(pose))
                self._clock, last = self._clock + dt, now
            elif asked - heard > self._cell.limits.state_age:
                self._halt.trip("frozen state", f"the arm sent nothing for {asked - heard:.2f} s")
            with self._ticked:
                self._ticked.notify_all()
            time.sleep(max(asked + _TICK_S - time.monotonic(), 0.001))

    def _blame(self, error: Exception) -> None:
        library, said = self._franky, str(error).strip().splitlines()[:1]
        text = "".join(said).rstrip(".")
        if isinstance(error, library.NetworkException) or "Net Exception" in text:
            # libfranka gives up on the link after a second of silence.
            self._halt.explain("frozen state", "link lost", text)
        elif not isinstance(error, library.ControlException | library.CommandException):
            self._halt.trip("internal error", f"{type(error).__name__}: {text}")
        elif "User Stop" in text:
            self._halt.trip("user stop", text)
        else:
            self._halt.trip("late packets" if "communication_con" in text else "reflex", text)

    def _come_to_rest(self, robot: Any) -> None:
        try:
            if robot.is_in_control:
                robot.move(self._franky.TorqueStopMotion(ramp_duration=0.05), asynchronous=True)
            robot.join_motion()
        except Exception as error:
            self._blame(error)


def _yield_to_control_thread() -> None:
    """franky's 1 kHz thread has inherited this one's priority, and must not queue behind it."""
    with suppress(OSError):
        if (priority := os.sched_getparam(0).sched_priority) > 1:
            os.sched_setparam(0, os.sched_param(priority - 1))

"""The one thread that talks to the arm: it reads, checks, and only then sends.

franky raises the thread that connects to real-time priority, and threads inherit that. Keeping
franky here keeps inference and perception at their ordinary priority.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np

from pewam_control.franka.arm_model import ArmModel, identify
from pewam_control.franka.cell import Cell
from pewam_control.franka.envelope import MOST_WEIGHT, Reading, breach, torque_limits, weighed
from pewam_control.franka.faults import Halt
from pewam_control.franka.library import franky, refusal
from pewam_control.franka.ramp import (
    DAMPING,
    JOINT_ROOM,
    POSTURE,
    STIFFNESS,
    TICK_S,
    TURN_LEASH,
    Ramp,
    resting_pose,
)
from pewam_control.franka.realtime import require_realtime, yield_to_control_thread
from pewam_control.geometry import Array
from pewam_control.protocols import SetupError

__all__ = ["Arm"]

_LONGEST_TICK_S = 0.02
"""After a hiccup the ramp goes on from where it was, and does not catch up."""
_REFLEX = 4 / 3
"""The robot's own collision thresholds, as multiples of our limits."""
_BRAKING = (2 * DAMPING[0], DAMPING[1])
"""The damping during a stop."""
_STILL_RAD_S, _STILL_S, _LONGEST_STOP_S = 0.02, 0.05, 2.0


class Arm:
    """Only reads until `engage`. After `close` or a fault it cannot be engaged again."""

    reading: Reading
    flange_to_hand: Array
    model: ArmModel

    def __init__(self, cell: Cell, halt: Halt, *, recover: bool = False) -> None:
        self._cell, self._halt, self._franky = cell, halt, franky()
        self._watch: Callable[[], None] | None = None
        self._engaged, self._stopping = threading.Event(), threading.Event()
        self._ticked = threading.Condition()
        self._loaded: Callable[[], bool] = lambda: False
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

    def engage(self, watch: Callable[[], None], loaded: Callable[[], bool]) -> None:
        """Take control, holding the present pose. `watch` may trip the latch before each target.

        `loaded` says whether the hand holds something, whose weight is then no contact.
        """
        self._loaded, self._watch = loaded, watch
        self._wait(self._engaged.is_set)

    def require_engaged(self) -> None:
        self._halt.check()
        if not self._engaged.is_set() or self._stopping.is_set():
            raise RuntimeError("the robot takes commands only between `engage` and `close`")

    def step(self, position: Array, rotation: Array) -> float:
        """Go to a pose in one step, or as slowly as the limits demand. Returns the seconds due."""
        self.require_engaged()
        seconds = self._ramp.aim(position, rotation)
        self._wait(lambda: self._ramp.arriving)
        return seconds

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
        try:
            robot = self._connect(recover)
        except SetupError as error:
            return connected.set_exception(error)
        except Exception as error:  # franky's errors share no narrower base class.
            return connected.set_exception(refusal("arm", self._cell.address, error))
        connected.set_result(None)
        try:
            while not (self._watch or self._stopping.wait(TICK_S)):
                self._read(robot)
            if self._may_move(robot):
                self._control(robot)
        except Exception as error:
            self._blame(error)
            if robot.is_in_control:
                with suppress(Exception):
                    robot.stop()
        return None

    def _connect(self, recover: bool) -> Any:
        cell = self._cell
        if cell.realtime:
            require_realtime()
        torques = _REFLEX * torque_limits(cell)
        forces = _REFLEX * cell.limits.force + MOST_WEIGHT * np.eye(6)[2]
        robot = self._franky.Robot(
            cell.address,
            default_force_threshold=forces.max(),
            default_torque_threshold=torques.max(),
            realtime_config=self._franky.RealtimeConfig.Ignore,
        )
        if recover:
            robot.recover_from_errors()
        robot.set_collision_behavior(torques, forces)
        self.model = identify(getattr(robot, "model_urdf", ""), version("franky-control"))
        self.flange_to_hand = robot.state.F_T_EE.matrix
        self._read(robot)
        return robot

    def _read(self, robot: Any) -> Reading:
        state = robot.state
        pose = state.O_T_EE.matrix
        # The robot sends single precision, and franky refuses a rotation that is not orthonormal.
        u, _, vt = np.linalg.svd(pose[:3, :3])
        now = Reading(
            state.time.to_sec(),
            pose[:3, 3].copy(),
            u @ vt,
            np.array(state.q),
            np.array(state.dq),
            robot.model.zero_jacobian(self._franky.Frame.EndEffector, state),
            np.array(state.tau_ext_hat_filtered),
            state.robot_mode.name,
            str(state.current_errors).strip("[]").replace('"', ""),
        )
        self.reading = weighed(now, self.recent[-1] if self.recent else now, self._loaded())
        self.recent.append(self.reading)
        return self.reading

    def _may_move(self, robot: Any) -> bool:
        if self._stopping.is_set() or self._halt.fault or self._watch is None:
            return False
        # After a reflex `set_target` goes on succeeding; only this raises the error.
        robot.poll_motion()
        if fault := breach(self._read(robot), self._cell, self.model):
            self._halt.trip(fault.cause, fault.detail)
        if self._engaged.is_set() and not robot.is_in_control:
            robot.poll_motion()
            self._halt.trip("reflex", "the robot ended the motion")
        self._watch()
        return self._halt.fault is None

    def _control(self, robot: Any) -> None:
        library, start = self._franky, self.reading
        self._ramp = Ramp(self._cell, self.model, start)
        # The ramp bounds the force while it runs. These clips leave room to brake a full load.
        most_lead = (self._cell.limits.force + MOST_WEIGHT) / STIFFNESS[0]
        tracker = library.CartesianImpedanceTracker(
            robot,
            translational_stiffness=STIFFNESS[0],
            rotational_stiffness=STIFFNESS[1],
            damping=np.repeat(DAMPING, 3),
            translational_error_clip=np.full(3, most_lead),
            rotational_error_clip=np.full(3, TURN_LEASH),
            posture_task=library.PostureTask(start.joints, POSTURE[0], max_torque=POSTURE[1]),
            lower_joint_limits=self.model.low,
            upper_joint_limits=self.model.high,
            joint_limit_activation_distance=JOINT_ROOM,
            gains_time_constant=TICK_S,
        )
        try:
            yield_to_control_thread()
            self._engaged.set()
            self._track(robot, tracker)
        except Exception as error:
            self._blame(error)
        self._come_to_rest(robot, tracker)

    def _track(self, robot: Any, tracker: Any) -> None:
        last, heard, ramp = self.reading, time.monotonic(), self._ramp
        while True:
            asked = time.monotonic()
            if not self._may_move(robot):
                return
            now = self.reading
            if now.time > last.time:
                ramp.advance(now, min(now.time - last.time, _LONGEST_TICK_S))
                self._send(tracker, ramp.position, ramp.rotation)
                heard, last = time.monotonic(), now
            elif asked - heard > self._cell.limits.state_age:
                self._halt.trip("frozen state", f"the arm sent nothing for {asked - heard:.2f} s")
            with self._ticked:
                self._ticked.notify_all()
            time.sleep(max(asked + TICK_S - time.monotonic(), 0.001))

    def _send(self, tracker: Any, position: Array, rotation: Array) -> None:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = rotation, position
        tracker.set_target(self._franky.Affine(pose))

    def _come_to_rest(self, robot: Any, tracker: Any) -> None:
        """The spring brakes the arm and bears its load until the robot's own controller can.

        franky's stop only damps, so that a load sinks; here it lasts one cycle, to end the motion.
        """
        if robot.is_in_control:
            now = self._read(robot)
            self._send(tracker, *resting_pose(now))
            tracker.set_gains(damping=np.repeat(_BRAKING, 3))
            began = moved = now.time
            # If the states have ceased, libfranka ends the motion within a second.
            while robot.is_in_control and now.time < min(moved + _STILL_S, began + _LONGEST_STOP_S):
                time.sleep(TICK_S)
                now = self._read(robot)
                moved = now.time if np.abs(now.joint_speeds).max() > _STILL_RAD_S else moved
        if robot.is_in_control:
            robot.move(self._franky.TorqueStopMotion(max_duration=0.0), asynchronous=True)
        robot.join_motion()

    def _blame(self, error: Exception) -> None:
        library, said = self._franky, str(error).strip().splitlines()[:1]
        text = "".join(said).rstrip(".")
        if isinstance(error, library.NetworkException) or "Net Exception" in text:
            # libfranka gives up on the link after a second of silence.
            self._halt.explain("frozen state", "link lost", text)
        elif not isinstance(error, library.ControlException | library.CommandException):
            self._halt.trip("internal error", f"{type(error).__name__}: {text}")
        elif "user stop" in text.lower():
            self._halt.trip("user stop", text)
        else:
            self._halt.trip("late packets" if "communication_con" in text else "reflex", text)

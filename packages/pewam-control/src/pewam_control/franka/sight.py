"""The live scene: a thread that feeds the tracker, so that the loop never waits for it."""

import threading
from collections.abc import Mapping

from effect_perception.live import Click, FindError, Gripper, Patience, Tracker, View
from effect_spec import Program

from pewam_control.camera_scene import gripper_of
from pewam_control.franka.cell import CellLimits
from pewam_control.franka.robot import Franka
from pewam_control.geometry import Array
from pewam_control.protocols import SetupError

__all__ = ["Sight"]


class Sight:
    """A `Scene`. `poses` has `base_from_camera` for each of the robot's feeds that tracks."""

    def __init__(
        self,
        program: Program,
        robot: Franka,
        poses: Mapping[str, Array],
        limits: CellLimits,
        clicks: Mapping[str, Click] | None = None,
    ) -> None:
        self._robot, self._poses, self._age = robot, poses, limits.track_age
        self._used: dict[str, float] = {}
        self.stage = 0
        """Entities that only earlier stages need may be lost from view."""
        patience, views = Patience(no_frame_s=self._age, lost_s=self._age), self._new_views()
        try:
            self._tracker = Tracker(program, views, clicks, views[0].gripper, patience)
        except FindError as error:
            raise SetupError(str(error)) from error
        self._update(self._new_views() or views)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="franka-sight", daemon=True)
        self._thread.start()

    def keypoints(self) -> dict[str, Array]:
        """What the hand holds is where the hand is now, however old the last frame."""
        gripper = self._gripper(self._robot.now())
        return {name: each.keypoints_with(gripper) for name, each in self._estimates.items()}

    def watch(self) -> None:
        """Trips the latch if a camera has fallen silent or the estimates are unfit to act on."""
        halt, now = self._robot.halt, self._robot.now()
        for name, feed in self._robot.feeds.items():
            if feed.error or now - feed.frame.time > self._age:
                why = feed.error or f"its last frame is {now - feed.frame.time:.2f} s old"
                halt.trip("stale track", f"camera {name!r}: {why}")
        if trouble := self._tracker.trouble(now, self.stage):
            halt.trip(f"{trouble.kind} track", trouble.message)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _gripper(self, time: float) -> Gripper:
        return gripper_of(self._robot.state_at(time), squeezing=self._robot.hand.squeezing)

    def _new_views(self) -> list[View]:
        views = []
        for name, pose in self._poses.items():
            frame = self._robot.feeds[name].frame
            if frame.time != self._used.get(name):
                self._used[name] = frame.time
                views.append(View(frame, pose, name, self._gripper(frame.time)))
        return views

    def _update(self, views: list[View]) -> None:
        newest = max(views, key=lambda view: view.frame.time)
        self._estimates = self._tracker.update(views, newest.frame.time, newest.gripper)

    def _work(self) -> None:
        try:
            while not self._closing.wait(0.01):
                if views := self._new_views():
                    self._update(views)
        except Exception as error:
            self._robot.halt.trip("internal error", f"the tracker failed: {error!r}")

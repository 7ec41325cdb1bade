"""Collects views of the board while a person guides the arm. The arm is only read."""

import time
from collections.abc import Callable

from pewam_control.franka.arm import Arm
from pewam_control.franka.board import find_board
from pewam_control.franka.faults import Halt
from pewam_control.franka.feed import Feed
from pewam_control.franka.handeye import View, pose
from pewam_control.geometry import angle, norm
from pewam_control.protocols import SetupError

__all__ = ["collect_views"]

_STILL_S, _STILL_M, _STILL_RAD = 0.5, 0.0005, 0.003
_NEW_M, _NEW_RAD = 0.06, 0.15


def _still(arm: Arm, exposed: float) -> bool:
    """Since so long before the frame was exposed that an error in its latency cannot matter."""
    past = arm.recent.copy()
    now = past[-1]
    since = min(now.time - _STILL_S, exposed - _STILL_S / 2)
    return past[0].time <= since and all(
        norm(r.position - now.position) < _STILL_M and angle(r.rotation, now.rotation) < _STILL_RAD
        for r in past
        if r.time >= since
    )


def collect_views(
    arm: Arm, feed: Feed, halt: Halt, count: int, say: Callable[[str], None]
) -> list[View]:
    """One view each time that the hand rests in a new pose, until `count` or the latch trips."""
    views: list[View] = []
    complained = False
    while len(views) < count and not halt.fault:
        time.sleep(0.05)
        if feed.error:
            raise SetupError(str(feed.error))
        frame, now = feed.frame, arm.reading
        known = any(
            norm(view.base_from_hand[:3, 3] - now.position) < _NEW_M
            and angle(view.base_from_hand[:3, :3], now.rotation) < _NEW_RAD
            for view in views
        )
        if known or not _still(arm, frame.time):
            complained = False
        elif found := find_board(frame.color):
            views.append(View(pose(now.rotation, now.position), *found))
            say(f"view {len(views)} of {count}: {len(found[0])} corners. Move and tilt the board")
        elif not complained:
            complained = True
            say("the board is not in view: turn it toward the camera, or bring it nearer")
    return views

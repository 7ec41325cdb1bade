"""The whole scene: finds the entities once, then keeps each one's pose and state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from effect_spec import Program
from effect_spec.program import HOLLOW

from effect_perception.live.cloud import FEWEST
from effect_perception.live.estimate import Estimate
from effect_perception.live.finding import Found, find
from effect_perception.live.fitting import NOISE, Palette, misfit
from effect_perception.live.follower import Follower
from effect_perception.live.freedom import Slider
from effect_perception.live.grasp import gap_to, grips, pushed
from effect_perception.live.ground import ground_of
from effect_perception.live.parts import mounted, parent_of, swept
from effect_perception.live.sight import Sight
from effect_perception.live.skin import ideal_skin, is_round, seen_skin
from effect_perception.live.values import (
    Click,
    FindError,
    Gripper,
    Patience,
    Trouble,
    View,
)
from effect_perception.poses import Poses

__all__ = ["Tracker"]

_PATIENCE = Patience()
_IN_HAND = 0.012
"""How much farther from the box than the program's contact a hand that holds it may be."""


def _has_depth(view: View) -> bool:
    return bool((view.frame.depth[::8, ::8] > 0).mean() > 0.05)


def _rank(follower: Follower) -> float:
    entity = follower.entity
    return 0.0 if entity.fixed or entity.joint else 1 / float(follower.pose.half[:2].prod())


class Tracker:
    """Live keypoints for a `base` or `table` program, always in the base frame.

    Making one finds the entities in `views`, one from each camera, and raises `FindError` if that
    fails. Call `update` from one thread; any thread may call `trouble`. All times are on the
    clock of `Frame.time`.
    """

    def __init__(
        self,
        program: Program,
        views: Sequence[View],
        clicks: Mapping[str, Click] | None = None,
        gripper: Gripper | None = None,
        patience: Patience = _PATIENCE,
    ) -> None:
        if program.frame == "image":
            raise FindError("An image program is in pixels, so it cannot be found in a 3D scene.")
        self._program, self._patience = program, patience
        self._frame_times: dict[str, float] = {}
        """Replaced and never changed, since `trouble` reads it from another thread."""
        views = self._fresh(views, gripper)
        if not views:
            raise FindError("No camera gave a frame with depth. Uncover it, and check its range.")
        self._gripper, self._time = gripper, max(self._frame_times.values())
        sight = Sight(views, ground_of(program, views))
        found = find(program, sight, clicks or {})
        self._followers: dict[str, Follower] = {}
        for name in program.entities:
            self._follow(name, found, sight)
        # A container is corrected before its contents, which go with it.
        self._followers = dict(sorted(self._followers.items(), key=lambda item: _rank(item[1])))
        clutter = sight.apart_from([follower.pose for follower in self._followers.values()])
        for follower in self._followers.values():
            follower.clutter = clutter
        self._reach = {name: self._grasp_reach(name) for name in program.entities}
        self._pushed = {s.entity for s in program.stages if s.contact.mode == "push"}
        self._look(views)

    def update(
        self, views: Sequence[View], time_s: float, gripper: Gripper | None = None
    ) -> dict[str, Estimate]:
        """Every entity at `time_s`, given the hand then and any frames that have come since."""
        if gripper and self._gripper and time_s > self._time:
            self._feel(self._gripper, gripper, time_s - self._time)
        if time_s > self._time or not self._gripper:
            self._gripper, self._time = gripper, time_s
        self._look(self._fresh(views, gripper))
        if gripper:
            for follower in self._followers.values():
                follower.carry(gripper)
        return {name: self._followers[name].estimate(time_s) for name in self._program.entities}

    def trouble(self, time_s: float, stage: int = 0) -> Trouble | None:
        """Why the estimates are no longer fit to act on, from this stage of the program on."""
        silence = time_s - max(self._frame_times.values())
        if silence > self._patience.no_frame_s:
            fix = "Check the camera's cable, and that nothing covers it."
            return Trouble("stale", f"No frame with depth has come for {silence:.1f} s. {fix}")
        stages = self._program.stages[stage:]
        for name in (n for each in stages for n in (each.entity, each.relative_to) if n):
            follower = self._followers[name]
            place = ", ".join(f"{x:.3f}" for x in follower.pose.centre)
            if follower.status == "lost" and time_s - follower.lost_at >= self._patience.lost_s:
                fix = "It was removed, knocked over or moved far: put it back and start again."
                return Trouble("lost", f"{name!r} is no longer at ({place}) or near it. {fix}")
            age = time_s - follower.seen_at
            expected = follower.grasp or follower.entity.fixed or self._holder(follower)
            if age > self._patience.hidden_s and not expected:
                fix = "Move what hides it, or add a camera."
                return Trouble("stale", f"{name!r} has not been seen for {age:.0f} s. {fix}")
        return None

    def _fresh(self, views: Sequence[View], gripper: Gripper | None) -> list[View]:
        """Each camera's newest frame, unless it is a repeat or has no depth."""
        fresh = {}
        for view in views:
            if view.frame.time > self._frame_times.get(view.camera, -np.inf) and _has_depth(view):
                self._frame_times = self._frame_times | {view.camera: view.frame.time}
                fresh[view.camera] = view if view.gripper else replace(view, gripper=gripper)
        return list(fresh.values())

    def _look(self, views: Sequence[View]) -> None:
        views = sorted(views, key=lambda view: view.frame.time)
        # Views taken within 20 ms of each other show the same scene.
        for _, together in groupby(views, lambda v: (v.frame.time - views[0].frame.time) // 0.02):
            group = list(together)
            for name, follower in self._followers.items():
                if parent := parent_of(self._program, name):
                    follower.zero = mounted(self._program, name, self._followers[parent].pose)
                before = follower.pose
                follower.look(group, [f for f in self._followers.values() if f is not follower])
                self._bring_along(follower, before)
                hand = group[0].gripper
                if follower.grasp and hand and gap_to(follower.pose, hand) > self._reach[name]:
                    follower.grasp = None

    def _feel(self, before: Gripper, now: Gripper, seconds: float) -> None:
        """Move whatever the hand holds or pushes."""
        holds, followers = grips(before, now, seconds), self._followers
        if holds and not any(f.grasp for f in followers.values()):
            near = [n for n, f in followers.items() if gap_to(f.pose, before) < self._reach[n]]
            # The smallest, since a thing in a drawer is also inside the drawer's box.
            if name := min(near, key=lambda n: followers[n].pose.half.prod(), default=None):
                followers[name].take(before)
        for name, follower in followers.items():
            pose = follower.pose
            if follower.grasp and not holds:
                follower.grasp = None
            elif follower.grasp:
                follower.carry(now)
            elif name in self._pushed and follower.entity.shape not in HOLLOW:
                follower.pose = pushed(pose, before, now, follower.slider)
            self._bring_along(follower, pose)

    def _holder(self, follower: Follower) -> Follower | None:
        """The hollow entity that a loose one is in."""
        for other in self._followers.values() if not follower.entity.joint else ():
            own, pose = follower.pose, other.pose
            holds = other.entity.shape in HOLLOW and pose.half[:2].prod() > own.half[:2].prod()
            if holds and (np.abs(pose.to_own(own.centre)) < pose.half).all():
                return other
        return None

    def _bring_along(self, mover: Follower, before: Poses) -> None:
        """What lies in a drawer or a cup goes where that goes."""
        for other in self._followers.values() if mover.pose is not before else ():
            if not other.grasp and self._holder(other) is mover:
                turn, shift = mover.pose.axes @ before.axes.T, mover.pose.centre - before.centre
                other.pose = other.pose.moved(turn, before.centre, shift)

    def _grasp_reach(self, name: str) -> float:
        """How far outside its box the entity is held, as by a handle; negative if it never is."""
        program, reach = self._program, -1.0
        for index, stage in enumerate(program.stages):
            if stage.entity == name and stage.contact.mode == "pinch":
                box = Poses.fit(program.keypoints_before(index)[name])
                hand = Gripper(np.mean(stage.contact.points, axis=0), np.eye(3), 0.0)
                reach = max(reach, gap_to(box, hand) + _IN_HAND)
        return reach

    def _follow(self, name: str, found: Mapping[str, Found], sight: Sight) -> None:
        if name in self._followers:
            return
        entity, parent = self._program.entities[name], parent_of(self._program, name)
        written = Poses.fit(entity.keypoints)
        skin = ideal_skin(entity, written.half)
        slider = Slider.of(entity.joint, written) if entity.joint else None
        if slider and parent:
            self._follow(parent, found, sight)
            mount, is_ideal = self._followers[parent].pose, True
            zero = mounted(self._program, name, mount)
            _, pose = swept(self._program, name, mount, sight.views)
        else:
            zero = pose = found[name].pose
            is_ideal = found[name].is_ideal
        cloud = sight.within(pose)
        if is_ideal:
            cloud = cloud.where(misfit(skin, pose, cloud) < NOISE)
        elif len(cloud.points) >= 2 * FEWEST:
            own, eyes = pose.to_own(cloud.points), pose.to_own(cloud.eyes)
            skin = seen_skin(own, eyes, pose.half, revolve=is_round(entity))
        palette = Palette(cloud.colours) if len(cloud.points) >= 2 * FEWEST else None
        follower = self._followers[name] = Follower(entity, pose, skin, palette, sight.ground)
        follower.slider, follower.zero, follower.seen_at = slider, zero, self._time

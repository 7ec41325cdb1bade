"""An entity's pose in every frame, from depth, its masks at key frames and its point tracks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from effect_perception.camera import Frame, transformed
from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses, swing
from effect_perception.recording.colours import Colours
from effect_perception.recording.completion import completed, extended
from effect_perception.recording.masks import Window, changed, grown
from effect_perception.recording.points import PointTracks
from effect_perception.recording.registration import (
    FINE,
    Pairs,
    pose_between,
    register,
    search,
)
from effect_perception.recording.rests import clearest, find_moves, rests_of
from effect_perception.recording.scene import Followed, Viewpoint
from effect_perception.recording.sightings import TrackError, look_alike
from effect_perception.recording.solids import NEEDS_DEPTH, cloud_of, solid_of
from effect_perception.recording.watcher import Step
from effect_perception.shapes.cloud import surface_of, thinned
from effect_perception.shapes.fit import FEWEST_POINTS

__all__ = ["RigidTrack"]

_POINTS = 400
_LEAST_AGREEMENT = 0.45
_MOST_UNSURE_S = 1.0
_LEAST_MOVE = 0.018
_MOST_MODEL_POINTS = 12000
_MOST_NEAR = 4000
_TWIN_SHOWS, _TWIN_AGREEMENT = 0.25, 0.8


class RigidTrack:
    def __init__(
        self, name: str, first: Frame, mask: Array, view: Viewpoint, shape: str | None
    ) -> None:
        entity, points = solid_of(name, first, mask, view)
        entity = replace(entity, shape=shape, wall=None) if shape else entity
        self._colours = Colours(first.color, mask)
        self.name, self.entity, self._first, self._view = name, entity, first, view
        self._box = box = Poses.fit(entity.keypoints)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = box.axes, box.centre
        seen = surface_of(box.to_own(points), box.to_own(view.eye))
        self._model, self._is_whole = completed(seen, box.half, entity.shape)
        self._poses, self._shown = [pose], [float(len(points))]
        self.warnings: list[str] = []
        self._hands: dict[int, Array] = {}
        self._trouble: tuple[float, TrackError] | None = None
        self._gap_from: int | None = None

    def _pairs(self, chunk: Sequence[Frame], tracks: PointTracks, index: int) -> Pairs:
        ends, good = [], tracks.visible[index] & (self._gap_from is None)
        for frame, pixels in (chunk[0], tracks.pixels[0]), (chunk[index], tracks.pixels[index]):
            limit = np.array(frame.depth.shape[::-1]) - 1
            x, y = np.clip(np.round(pixels), 0, limit).astype(int).T
            good = good & (frame.depth[y, x] > 0)
            ends.append(frame.intrinsics.deproject(pixels, frame.depth[y, x]))
        before, after = (transformed(self._view.pose, end[good]) for end in ends)
        own = transformed(np.linalg.inv(self._poses[-1]), before)
        on_it = (np.abs(own) < self._box.half + 0.01).all(1)
        return Pairs(own[on_it], after[on_it])

    def _window(self, pose: Array, margin: float, shape: tuple[int, ...]) -> Window:
        box = Poses(pose[:3, 3], pose[:3, :3], self._box.half + margin)
        return Window.around(self._view.project(box.keypoints()), shape, 0)

    def _near(self, frame: Frame, mask: Array, pose: Array, margin: float) -> Array:
        area = self._window(pose, margin, mask.shape).area
        chosen = mask[area] & (frame.depth[area] > 0)
        seen = frame.intrinsics.rays[area][chosen] * frame.depth[area][chosen, None]
        points = transformed(self._view.pose, thinned(seen, _MOST_NEAR))
        inside = np.abs(transformed(np.linalg.inv(pose), points)) < self._box.half + margin
        return np.asarray(points[inside.all(1) & (points[:, 2] > self._view.table_z + 0.003)])

    def _between(self, chunk: Sequence[Frame], step: Step, end: Array) -> list[Array]:
        """With no mask in these frames, its pixels are those of its colours near where it is."""
        colours, poses = Colours(chunk[-1].color, step.mask), [self._poses[-1]]
        for index, frame in enumerate(chunk[1:-1], 1):
            before = chunk[index - 1].time
            guess = pose_between(poses[-1], end, (frame.time - before) / (chunk[-1].time - before))
            mask = colours.possible(frame.color, self._window(guess, 0.015, step.mask.shape))
            points = thinned(self._near(frame, mask, guess, 0.015), _POINTS)
            if len(points) >= FEWEST_POINTS:
                pairs = self._pairs(chunk, step.tracks, index)
                fit = register(self._model, points, pairs, guess, self._view.eye, FINE)
                guess = fit.pose if fit.agreement > _LEAST_AGREEMENT else guess
            poses.append(guess)
        return poses[1:]

    def _has_twin(self, now: Frame, pose: Array, others: Array) -> bool:
        """Whether something of its colours and its shape has come near enough to be taken for it.

        A hand may have its colours, but it has not its shape.
        """
        travel = float(np.linalg.norm((pose - self._poses[-1])[:3, 3]))
        reach = max(3 * self._box.half.max(), 2 * travel)
        window = self._window(pose, reach, others.shape)
        arrived = self._colours.like(now.color, window) & changed(self._first, now, window)
        arrived &= ~grown(others, 2)
        points = self._near(now, grown(arrived, -1), pose, reach)
        own = np.abs(transformed(np.linalg.inv(pose), points))
        points = points[(own > self._box.half + 0.005).any(1)]
        if len(points) < max(FEWEST_POINTS, _TWIN_SHOWS * min(self._shown[0], _MOST_NEAR)):
            return False
        none = Pairs(np.empty((0, 3)), np.empty((0, 3)))
        fit = search(self._model, thinned(points, _POINTS), none, pose, self._view.eye)
        return fit.agreement > _TWIN_AGREEMENT

    def _locate(
        self, chunk: Sequence[Frame], step: Step, frame: int, others: Array
    ) -> Array | TrackError:
        points, eye = cloud_of(chunk[-1], step.mask, self._view), self._view.eye
        if len(points) < max(FEWEST_POINTS, 0.2 * step.mask.sum()):
            text = f"{self.name!r} has no depth. {NEEDS_DEPTH}"
            return TrackError("no depth", frame, self.name, text)
        pairs = self._pairs(chunk, step.tracks, -1)
        fit = search(self._model, thinned(points, _POINTS), pairs, self._poses[-1], eye)
        if self._has_twin(chunk[-1], fit.pose, others):
            raise look_alike(self.name, frame)
        if fit.agreement < _LEAST_AGREEMENT:
            text = (
                f"what is in the mask of {self.name!r} no longer has its shape. It must be rigid; "
                "prompt its whole outline with --box, and turn it more slowly."
            )
            return TrackError("lost", frame, self.name, text)
        if not self._is_whole and len(self._model.points) < _MOST_MODEL_POINTS:
            to_own = np.linalg.inv(fit.pose)
            seen = surface_of(transformed(to_own, points), transformed(to_own, eye), 1200)
            near = np.linalg.norm(seen.points, axis=1) < 1.2 * np.linalg.norm(self._box.half)
            self._model = extended(self._model, seen.where(near))
        return fit.pose

    def advance(
        self, chunk: Sequence[Frame], step: Step | None, others: Array, hidden: bool
    ) -> None:
        """Adds the poses of all but the chunk's first frame. `others` masks the rest."""
        now, start, count = chunk[-1], len(self._poses) - 1, len(chunk) - 1
        end = None if step is None else self._locate(chunk, step, start + count, others)
        if isinstance(end, TrackError):
            self._trouble = self._trouble or (now.time, end)
        if step is None or end is None or isinstance(end, TrackError):
            if hidden or self._trouble:
                self._gap_from = start if self._gap_from is None else self._gap_from
            else:
                self._gap_from = None
            if step and self._trouble and now.time - self._trouble[0] > _MOST_UNSURE_S:
                raise self._trouble[1]
            self._poses += [self._poses[-1]] * count
            self._shown += [0.0] * count
            return
        if self._gap_from is None:
            self._poses += [*self._between(chunk, step, end), end]
        else:
            blind = (start + count - self._gap_from) / count * (now.time - chunk[0].time)
            if blind > 0.5 and np.linalg.norm((end - self._poses[-1])[:3, 3]) > 0.03:
                self.warnings.append(
                    f"frames {self._gap_from} to {start + count}: {self.name!r} was not seen well "
                    "enough, so its track there is a straight line"
                )
            shares = np.linspace(0, 1, start + count - self._gap_from + 1)
            self._poses[self._gap_from :] = [pose_between(self._poses[-1], end, s) for s in shares]
        self._shown += [0.0] * (count - 1) + [float(step.mask.sum())]
        self._trouble = self._gap_from = None
        novel = changed(self._first, now, self._window(end, 0.1, others.shape))
        hand = self._near(now, grown(novel & ~grown(others | step.mask, 2), -1), end, 0.1)
        self._hands[start + count] = thinned(hand, 1000).astype(np.float32)

    def _at_rest(self, pose: Poses) -> Poses:
        """A slight lean or a hair's gap over the table is the tracker's error."""
        if pose.axes[2, 2] < np.cos(np.radians(8)):
            return pose
        gap = pose.centre[2] - pose.half[2] - self._view.table_z
        centre = pose.centre - UP * gap * (gap < 0.003)
        return Poses(centre, swing(pose.axes[:, 2], UP) @ pose.axes, pose.half)

    def finish(self, times: Array) -> Followed:
        if self._trouble:
            raise self._trouble[1]
        matrices, round_ = np.array(self._poses), self.entity.is_symmetric and self._is_whole
        poses = Poses(matrices[:, :3, 3], matrices[:, :3, :3], self._box.half)
        for index in range(1, len(poses) if round_ else 0):
            before = poses.axes[index - 1]
            poses.axes[index] = swing(before[:, 2], poses.axes[index][:, 2]) @ before
        moves = find_moves(times, lambda a, b: poses[a].distance(poses[b]), _LEAST_MOVE)
        for number, rest in enumerate(rests_of(moves, len(times))):
            still = self._at_rest(poses[clearest(rest, np.array(self._shown))])
            still = still if number else self._box
            poses.centre[rest], poses.axes[rest] = still.centre, still.axes
        return Followed(self.entity, poses, self._model.points, moves, self._hands)

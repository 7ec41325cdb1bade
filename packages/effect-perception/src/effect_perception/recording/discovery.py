"""Finds the supports that nobody prompted, by prompting where a moved entity stands."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

import numpy as np

from effect_perception.camera import Frame, Image
from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses
from effect_perception.recording.following import union
from effect_perception.recording.masks import (
    Patch,
    Prompt,
    Segmenter,
    covers,
    grown,
    has_edge,
    leaves_the_image,
)
from effect_perception.recording.outlines import Outline, follow_outline
from effect_perception.recording.scene import Followed, Viewpoint
from effect_perception.recording.sightings import Sighting, only_a_part
from effect_perception.recording.solids import floor_under, solid_of

__all__ = ["Supports", "is_carried"]

_FURNITURE = 0.3


def is_carried(name: str, followed: Mapping[str, Followed], frame: int, table_z: float) -> bool:
    """Whether the table or another entity is under it."""
    pose = followed[name].poses[frame]
    foot = pose.centre - UP * pose.reach
    return bool(foot[2] < table_z + 0.004) or any(
        (np.abs(other.poses[frame].to_own(foot)) < other.poses.half + 0.01).all()
        for key, other in followed.items()
        if key != name
    )


class Supports:
    """They are taken from the first frame, and taken to stand still."""

    def __init__(self, first: Image, masks: Mapping[str, Array], segmenter: Segmenter) -> None:
        self._first, self._segmenter, self.masks = first, segmenter, dict(masks)

    def sightings(self) -> dict[str, list[Sighting]]:
        """Of every entity, in the first frame."""
        return {name: [Sighting(0, Patch.of(mask))] for name, mask in self.masks.items()}

    def _at(self, pixels: Array, most: float) -> Array | None:
        """The mask of what is at these pixels, if it is something new."""
        taken = union(self.masks.values(), next(iter(self.masks.values())))
        pixels = pixels[((pixels >= 0) & (pixels < np.array(taken.shape[::-1]) - 1)).all(1)]
        if not len(pixels) or covers(taken, pixels).any():
            return None
        prompt, none = Prompt(tuple(map(tuple, pixels))), np.empty((0, 2))
        mask = self._segmenter.find(self._first.color, prompt, none) & ~taken
        is_thing = has_edge(self._first.color, mask & ~grown(mask, -1))
        return mask if is_thing and covers(mask, pixels).all() and 100 < mask.sum() < most else None

    def _name(self, mask: Array) -> str:
        names = (f"support {n}" if n > 1 else "support" for n in count(1))
        name = next(name for name in names if name not in self.masks)
        self.masks[name] = mask
        return name

    def _under(self, hull: Array) -> Array | None:
        (left, top), (right, bottom) = hull.min(0), hull.max(0)
        y, area = bottom - 0.15 * min(right - left, bottom - top), (right - left) * (bottom - top)
        mask = self._at(np.array([[left + (right - left) * x, y] for x in (0.3, 0.7)]), 12 * area)
        # A mark on the table is small.
        return None if mask is None or mask.sum() < 0.3 * area or leaves_the_image(mask) else mask

    def add_outlines(self, outlines: dict[str, Outline], times: Array) -> None:
        for outline in list(outlines.values()):
            for frame in (move.last for move in outline.frame_moves):
                hull = outline.hull_at(frame)
                foot = np.array([hull[:, 0].mean(), hull[:, 1].max()])
                others = [
                    other.hull_at(frame) for other in outlines.values() if other is not outline
                ]
                if any(((h.min(0) < foot) & (foot < h.max(0))).all() for h in others):
                    continue
                if (mask := self._under(hull)) is not None:
                    seen = [Sighting(0, Patch.of(mask))]
                    outlines[self._name(mask)] = follow_outline(seen, times)

    def _beneath(self, first: Frame, last: Image, name: str, view: Viewpoint) -> Array:
        """A point of what the entity starts on, which must not have left along with it."""
        ring = floor_under(first, self.masks[name], view)[1]
        pixels = view.project(ring)
        gone = covers(last.depth > first.depth + 0.008, pixels) if isinstance(last, Frame) else ()
        if np.sum(gone) > 0.4 * len(ring):
            raise only_a_part(name)
        return np.asarray(ring[np.argsort(np.linalg.norm(ring - view.eye, axis=1))[:1]])

    def add_solids(
        self, first: Frame, last: Image, followed: dict[str, Followed], view: Viewpoint
    ) -> None:
        for name, one in list(followed.items()):
            for frame in [0, *(move.last for move in one.moves)]:
                if is_carried(name, followed, frame, view.table_z):
                    continue
                foot = one.poses[frame].centre - UP * one.poses[frame].reach
                spots = foot[None] if frame else self._beneath(first, last, name, view)
                mask = self._at(view.project(spots), 0.3 * first.depth.size)
                if mask is None or np.mean(first.depth[mask] > 0) < 0.3:
                    continue
                entity, _ = solid_of("support", first, mask, view)
                box = Poses.fit(entity.keypoints)
                if (np.abs(box.to_own(foot)) < box.half + 0.01).all():
                    entity = replace(entity, fixed=bool(2 * box.half.max() > _FURNITURE))
                    still = Poses.fit(np.tile(entity.keypoints, (len(one.poses), 1, 1)))
                    followed[self._name(mask)] = Followed(entity, still, np.empty((0, 3)))

"""Finds the supports that nobody prompted, by prompting where a moved entity stands."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

import numpy as np

from effect_perception.camera import Frame, Image
from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses
from effect_perception.recording.following import union
from effect_perception.recording.masks import Patch, Prompt, Segmenter, grown
from effect_perception.recording.outlines import Outline, follow_outline, placed
from effect_perception.recording.scene import Followed, Viewpoint
from effect_perception.recording.sightings import Sighting, TrackError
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

    def _at(self, pixels: Array, most: float) -> Array | None:
        """The mask of what is at these pixels, if it is something new."""
        taken = union(self.masks.values(), next(iter(self.masks.values())))
        pixels = pixels[((pixels >= 0) & (pixels < np.array(taken.shape[::-1]) - 1)).all(1)]
        x, y = pixels.round().astype(int).T
        if not len(pixels) or taken[y, x].any():
            return None
        mask = self._segmenter.find(self._first.color, Prompt(tuple(map(tuple, pixels)))) & ~taken
        return mask if mask[y, x].all() and 40 < mask.sum() < most else None

    def _name(self, mask: Array) -> str:
        names = (f"support {n}" if n > 1 else "support" for n in count(1))
        name = next(name for name in names if name not in self.masks)
        self.masks[name] = mask
        return name

    def add_outlines(self, outlines: dict[str, Outline], times: Array) -> None:
        for outline in list(outlines.values()):
            for move in outline.moves:
                frame, hull = (
                    outline.frames[move.last],
                    placed(outline.hull, outline.places[move.last]),
                )
                (left, top), (right, bottom) = hull.min(0), hull.max(0)
                y = bottom - 0.15 * min(right - left, bottom - top)
                pixels = np.column_stack([left + (right - left) * np.array([0.3, 0.7]), [y, y]])
                there = (
                    placed(o.hull, o.places[np.searchsorted(o.frames, frame, "right") - 1])
                    for o in outlines.values()
                    if o is not outline
                )
                foot = pixels.mean(0)
                if any(((h.min(0) < foot) & (foot < h.max(0))).all() for h in there):
                    continue
                area = (right - left) * (bottom - top)
                mask = self._at(pixels, 12 * area)
                # The table runs out of the picture, and a mark on it is small.
                if (
                    mask is not None
                    and mask.sum() > 0.3 * area
                    and grown(np.pad(mask, 1), 1)[[0, -1]].sum() + mask[:, [0, -1]].sum() == 0
                ):
                    outlines[self._name(mask)] = follow_outline(
                        [Sighting(0, Patch.of(mask))], times
                    )

    def add_solids(self, first: Frame, followed: dict[str, Followed], view: Viewpoint) -> None:
        for name, one in list(followed.items()):
            for frame in [0, *(move.last for move in one.moves)]:
                if is_carried(name, followed, frame, view.table_z):
                    continue
                pose = one.poses[frame]
                foot = pose.centre - UP * pose.reach
                spots = foot + 0.5 * pose.half[:2].min() * np.array([[0, 1, 0], [0, -1, 0]])
                if frame == 0:
                    ring = floor_under(first, self.masks[name], view)[1]
                    spots = ring[np.argsort(np.linalg.norm(ring - view.eye, axis=1))[:1]]
                if (mask := self._at(view.project(spots), 0.3 * first.depth.size)) is None:
                    continue
                try:
                    entity, _ = solid_of("support", first, mask, view)
                except TrackError:
                    continue
                box = Poses.fit(entity.keypoints)
                if (np.abs(box.to_own(foot)) < box.half + 0.01).all():
                    entity = replace(entity, fixed=bool(2 * box.half.max() > _FURNITURE))
                    still = Poses.fit(np.tile(entity.keypoints, (len(one.poses), 1, 1)))
                    followed[self._name(mask)] = Followed(entity, still, np.empty((0, 3)))

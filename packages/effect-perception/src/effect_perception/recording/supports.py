"""Finds the things that nobody prompted, by prompting where a moved entity goes."""

from collections.abc import Container
from dataclasses import replace
from itertools import count

import cv2
import numpy as np
from scipy.spatial import KDTree

from effect_perception.demonstration import Array
from effect_perception.live.cloud import tone
from effect_perception.recording.evidence.following import hand_mask
from effect_perception.recording.evidence.masks import (
    Segmenter,
    Window,
    changed,
    covers,
    edges_of,
    grown,
    pixels_of,
    share,
)
from effect_perception.recording.evidence.sightings import Evidence, sighting_of
from effect_perception.shapes.cloud import thinned

__all__ = ["Supports", "unused_name"]


def unused_name(stem: str, taken: Container[str]) -> str:
    return next(n for n in (f"{stem} {i}" if i > 1 else stem for i in count(1)) if n not in taken)


class Supports:
    """They are taken from the first frame, where they join the sightings, and stand still."""

    def __init__(self, evidence: Evidence, segmenter: Segmenter) -> None:
        self._evidence, self._segmenter = evidence, segmenter
        first, last, keys = evidence.first, evidence.last, evidence.keys
        self._shape = shape = first.color.shape
        self._hands = hand_mask(keys[0].hands, first)
        self._taken = np.any([seen.patch.mask(shape) for seen in keys[0].seen.values()], 0)
        self._edges = edges_of(first.color)
        # A person does not keep still, which only a fixed camera can tell.
        is_fixed = np.array_equal(keys[-1].placement.warp, np.eye(3))
        self._changed = changed(first.color, last.color, Window(0, 0, *shape[1::-1]), 30) & is_fixed
        for seen in keys[-1].seen.values():
            self._changed &= ~grown(seen.patch.mask(shape), 8)
        self._changed &= ~grown(hand_mask(keys[-1].hands, last), 8)
        self.found: dict[str, Array] = {}

    def bareness(self, name: str, pixels: Array) -> float:
        """The share of these first-frame pixels that look like what the entity starts on."""
        seen, color = self._evidence.keys[0].seen[name], self._evidence.first.color
        mask = seen.patch.mask(self._shape)
        beside = grown(mask, round(seen.size / 2)) & ~grown(self._taken | self._hands, 2)
        beside[: round(seen.centre[1])] = False
        if beside.sum() < 20:
            return 1.0
        around = np.indices((3, 3)).reshape(2, -1).T * 3 - 3
        spots = covers(color, (pixels[:, None] + around).reshape(-1, 2))
        apart = KDTree(tone(thinned(color[beside], 200))).query(tone(spots), [12])[0]
        return float(np.mean(apart < 0.6))

    def _thingness(self, mask: Array, area: float, *, is_frame: bool) -> float:
        """From 0 for the table, a mat, a mark or a person, to 1 for a well outlined thing."""
        if not 0.25 * area < mask.sum() < min(60 * area, 0.3 * mask.size):
            return 0.0
        outline = mask & ~grown(mask, -1) & ~grown(self._taken, 3)
        if not outline.any():
            return 0.0
        hull = np.zeros(mask.shape, np.uint8)
        cv2.fillConvexPoly(hull, cv2.convexHull(pixels_of(mask)), 1)
        # A person's trunk leaves the picture at the top.
        cut = min(
            (mask[:, [2, -3]].sum() + mask[-3].sum() + 3 * mask[2].sum()) / len(pixels_of(outline)),
            1,
        )
        # A table surrounds what stands on it, as only a door's frame may.
        holes = share(hull > 0, self._taken) * (not is_frame)
        solid = min(np.sum(mask | (self._taken & (hull > 0))) / hull.sum() / 0.75, 1.0)
        edged = np.mean(np.minimum(self._edges[outline] / 30, 1))
        is_person = share(self._hands, mask) > 0.25 or share(self._changed, mask) > 0.6
        return float(edged * solid * (1 - cut) * (1 - 0.6 * holes) * (not is_person))

    def at(
        self, clicks: Array, size: float, *, least: float = 0.25, stem: str = "support"
    ) -> str | None:
        """The thing that covers most of these first-frame pixels, and at least this share."""
        inside = ((clicks >= 0) & (clicks < self._shape[1::-1])).all(1)
        if not len(clicks := clicks[inside & ~covers(self._taken, clicks)]):
            return None
        for name, mask in self.found.items():
            if covers(mask, clicks).mean() >= 1.6 * least:
                return name
        side = np.clip(8 * size, min(self._shape[:2]), max(self._shape))
        window = Window.square(clicks.mean(0), side, self._shape)
        best, most = None, 0.0
        # A click on a compartment gives the compartment. One on the rim gives the tray.
        around = clicks.mean(0) + 1.3 * size * np.array([[1, 0], [-1, 0], [0, 0.7], [0, -0.7]])
        probes = np.vstack([clicks, around.clip(window[:2], np.subtract(window[2:], 1))])
        for mask in self._segmenter.propose(self._evidence.first.color, probes[:, None], window):
            mask = grown(grown(mask & ~self._taken, -1), 1)
            if (covered := covers(mask, clicks).mean()) < least or window.cuts(mask):
                continue
            thingness = self._thingness(mask, size**2, is_frame=stem == "frame")
            # Of a thing and its part, the thing is meant.
            score = thingness**2 * min(covered, 3 * least) ** 0.5 * mask.sum() ** 0.35
            if thingness > 0.5 and score > most:
                best, most = mask, score
        return None if best is None else self._added(best, stem)

    def _added(self, mask: Array, stem: str) -> str:
        evidence = self._evidence
        key = evidence.keys[0]
        name = unused_name(stem, key.seen)
        self.found[name] = mask
        seen = sighting_of(mask, evidence.first, self._taken | self._hands)
        evidence.keys[0] = replace(key, seen={**key.seen, name: seen})
        return name

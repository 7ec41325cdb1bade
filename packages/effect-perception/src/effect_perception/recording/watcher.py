"""Follows one entity's mask from key frame to key frame, segmenting only when it has to."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from effect_perception.camera import Frame, Image
from effect_perception.demonstration import Array
from effect_perception.recording.colours import Colours
from effect_perception.recording.intruders import Intruders
from effect_perception.recording.masks import (
    Patch,
    Segmenter,
    Window,
    changed,
    covers,
    grown,
    pixels_of,
    share,
)
from effect_perception.recording.points import PointTracker, PointTracks, seeds
from effect_perception.recording.sightings import Sighting, TrackError, look_alike

__all__ = ["Step", "Watcher"]

_CONTEXT = 3.0
"""A crop's side, in sizes of the entity."""
_MOST_HIDDEN_S = 1.0
_IN_VIEW = "Record again with part of it always in view, or prompt its whole outline with --box."


class Step(NamedTuple):
    """A run of frames in which the entity may have moved, and its mask in the last of them."""

    mask: Array
    tracks: PointTracks


class Watcher:
    def __init__(
        self, name: str, first: Image, mask: Array, segmenter: Segmenter, tracker: PointTracker
    ) -> None:
        self.name, self.mask, self._tracker = name, mask, tracker
        self.sightings = [Sighting(0, Patch.of(mask))]
        pixels = pixels_of(mask)
        self._size = self._first_size = float(np.ptp(pixels, axis=0).max() + 1)
        self._area, self._centre, self._velocity = float(len(pixels)), pixels.mean(0), np.zeros(2)
        self._masks = segmenter.track(first.color, mask, self._window(self._centre))
        self._anchor, self._anchor_mask = first, mask
        """The key frame in which it last moved."""
        self._looked = self._seen = first
        self._intruders = Intruders(first, mask)
        self._first, self._rest = first, (first, mask)
        self._hidden_from: int | None = None
        self.moving = self._has_moved = self._mistaken = False

    def _window(self, centre: Array, widen: float = 1.0) -> Window:
        return Window.square(centre, max(_CONTEXT * self._size, 96) * widen, self.mask.shape)

    def _is_only_covered(self, now: Image, differs: Array) -> bool:
        """Depth can tell something that passes in front from the entity's leaving."""
        if not isinstance(now, Frame) or not isinstance(self._anchor, Frame):
            return False
        inner, was = grown(self._anchor_mask, -2), self._anchor.depth
        in_front = grown((now.depth > 0) & (now.depth < was - 0.008), 3)
        uncovered = (was > 0) & (now.depth > was + 0.012) & grown(self._anchor_mask, 6)
        return share(differs & ~in_front, inner) < 0.02 and uncovered.sum() < 0.03 * self._area

    def _needs_a_look(self, now: Image) -> bool:
        window = self._window(self._centre)
        if self.moving:
            return True
        # Once it has moved, the hand may hide a part that would place it better.
        margin = round(self._size / 5) if self._has_moved else 2
        region = grown(self._anchor_mask, margin)
        if np.count_nonzero(changed(self._looked, now, window) & region) < 0.04 * self._area:
            return False
        return not self._is_only_covered(now, changed(self._anchor, now, window))

    def claim(self, now: Image) -> Array:
        """The pixels that are known to be its own in this key frame."""
        return np.asarray(
            self._anchor_mask & ~changed(self._anchor, now, self._window(self._centre))
        )

    def _own_parts(self, mask: Array, now: Image, window: Window, others: Array) -> Array:
        """Less the pieces that are another entity, were there all along, or are out of reach."""
        count, labels = cv2.connectedComponents(mask.view(np.uint8))
        static, before = ~changed(self._seen, now, window), grown(self.mask, 2)
        reach = grown(self._anchor_mask, round(self._size / 2))
        kept = np.zeros_like(mask)
        for part in (labels == label for label in range(1, count)):
            foreign = share(static, part) > 0.8 or share(others, part) > 0.5
            foreign |= not self.moving and not (part & reach).any()
            if foreign and share(before, part) < 0.3:
                self._mistaken |= bool(part.sum() > 0.3 * self._area)
            elif part.sum() > 0.05 * mask.sum():
                kept |= part
        others = others | self._intruders.neighbours(kept, now, window)
        others |= self._intruders.fingers(kept, now, window, self._size, self._area)
        if (kept & others).any():
            kept = grown(grown(kept & ~others, -1), 1)
        plausible = max(12, 0.03 * self._area) < kept.sum() < 3 * self._area
        return kept if plausible else np.zeros_like(mask)

    def _look(self, now: Image, shift: Array, others: Array) -> Array:
        astray = self.moving and self._hidden_from is not None
        window = self._window(self._centre + shift, 1.5 if astray else 1.0)
        mask = self._own_parts(self._masks.look(now.color, window), now, window, others)
        if window.cuts(mask) or (self.moving and not astray and not mask.any()):
            self._masks.forget()
            wider = self._window(self._centre + shift / 2, 2.0)
            window = self._window(pixels_of(mask).mean(0), 1.2) if mask.any() else wider
            mask = self._own_parts(self._masks.look(now.color, window), now, window, others)
        if not mask.any():
            self._masks.forget()
            return (
                self._by_colour(now, window, others) if self.moving else self._stayed(now, window)
            )
        # A mask that swells at once has spread up the arm, and must not be remembered.
        # Only a rigid fit to depth can confirm what colour keeps of it.
        if isinstance(now, Frame) and mask.sum() > 1.5 * self._area:
            like = Colours(self._seen.color, self.mask).like(now.color, window)
            own = grown(grown(grown(mask & like, 2), -4), 2)
            if 0.5 * self._area < own.sum() < 1.4 * self._area:
                self._masks.forget()
                return own
        return mask

    def _stayed(self, now: Image, window: Window) -> Array:
        """For when the segmenter gives up on something that is still to be seen where it was."""
        same = self.mask & ~changed(self._seen, now, window)
        return same if same.sum() > 0.6 * self._area else np.zeros_like(same)

    def _by_colour(self, now: Image, window: Window, others: Array) -> Array:
        """For when the segmenter gives up on something that is in plain view."""
        like = Colours(self._seen.color, self.mask).like(now.color, window) & ~others
        arrived = like & changed(self._first, now, window)
        # With more of its colour about than it has itself, colour cannot say which is which.
        if self._mistaken or arrived.sum() > 1.4 * self._area:
            return np.zeros_like(like)
        mask = self._own_parts(grown(grown(grown(arrived, 2), -4), 2), now, window, others)
        return mask if 0.5 * self._area < mask.sum() < 1.4 * self._area else np.zeros_like(mask)

    def _never_left(self, was: Image, there: Array, now: Image, mask: Array) -> bool:
        """Whether it is still to be seen where it was, though the mask is elsewhere."""
        if (grown(mask, 4) & there).any():
            return False
        area = Window.around(pixels_of(there), there.shape, 3).area
        likeness = cv2.matchTemplate(now.color[area], was.color[area], cv2.TM_CCOEFF_NORMED)
        return bool(likeness[0, 0] > 0.93)

    def _lost(self, frame: int) -> TrackError:
        if self._mistaken:
            return look_alike(self.name, frame)
        return TrackError("lost", frame, self.name, f"{self.name!r} was lost. {_IN_VIEW}")

    def _check_identity(
        self, now: Image, mask: Array, ends: Array, others: Array, frame: int
    ) -> None:
        """Its points must arrive in its mask, and what hides it must not look like it."""
        like = Colours(self._seen.color, self.mask).like(now.color, self._window(self._centre))
        # Corners that a finger makes on it leave with the finger, but they are close together.
        away = ends[covers(like & ~grown(mask, 6), ends)]
        strayed = len(away) > max(9, 0.7 * len(ends)) and np.ptp(away, 0).min() > 0.35 * self._size
        # With depth, the rigid track looks for a twin by its shape as well.
        shrunk = not isinstance(now, Frame) and mask.sum() < 0.5 * self._area
        beside = grown(mask if mask.any() else self.mask, round(self._size / 4)) & ~grown(mask, 2)
        # A twin that has stood there from the first frame cannot be taken for it.
        twin = like & beside & changed(self._first, now, self._window(self._centre)) & ~others
        mingled = shrunk and twin.sum() > 0.2 * self._area
        places = self._rest, (self._seen, self.mask)
        if strayed or mingled or any(self._never_left(*place, now, mask) for place in places):
            raise look_alike(self.name, frame)

    def advance(self, chunk: Sequence[Image], frame: int, others: Array) -> Step | None:
        """`chunk` runs from the last key frame to `frame`. `others` is what the rest claim."""
        now = chunk[-1]
        if not self.moving and self._anchor is not chunk[0]:
            self._rest = self._anchor, self._anchor_mask
        if not self._needs_a_look(now):
            self.sightings.append(Sighting(frame, self.sightings[-1].patch))
            return None
        start = seeds(chunk[0].color, self.mask) if self._hidden_from is None else np.empty((0, 2))
        tracks = PointTracks(np.empty((len(chunk), 0, 2)), np.empty((len(chunk), 0), bool))
        if len(start):
            tracks = self._tracker([image.color for image in chunk], start)
        before, after = tracks.ends()
        flow = np.median(after - before, axis=0) if len(after) >= 4 else None
        self.moving |= flow is not None and bool(np.linalg.norm(flow) > 0.1 * self._size)
        mask = self._look(now, self._velocity if flow is None else flow, others)
        self._looked = now
        if not mask.any():
            self._hidden_from = self._hidden_from or frame
            self.sightings.append(Sighting(frame, None))
            if self.moving and now.time - self._seen.time > _MOST_HIDDEN_S:
                self.moving = False
                self.finish(others)
            return None

        slid = flow is not None and np.median(np.linalg.norm(after - before, axis=1)) > 1.5
        outside = np.count_nonzero(mask & ~grown(self._anchor_mask, 1))
        moved = bool(slid or outside > 0.025 * self._area)
        if moved:
            self._check_identity(now, mask, after, others, frame)
        pixels = pixels_of(mask)
        self._velocity = (pixels.mean(0) - self._centre) * (moved and self._hidden_from is None)
        self.moving = moved and bool(np.linalg.norm(self._velocity) > 0.05 * self._size)
        self.mask, self._seen, self._hidden_from, self._mistaken = mask, now, None, False
        turn = 0.0
        if len(after) >= 6 and (fit := cv2.estimateAffinePartial2D(before, after)[0]) is not None:
            turn = float(np.arctan2(fit[1, 0], fit[0, 0]))
        self.sightings.append(Sighting(frame, Patch.of(mask), moved, turn))
        if not moved:
            return None
        self._anchor, self._anchor_mask, self._has_moved = now, mask, True
        self._centre, self._area = pixels.mean(0), max(0.97 * self._area, len(pixels))
        self._size = max(0.97 * self._size, np.ptp(pixels, axis=0).max(), 0.7 * self._first_size)
        return Step(mask, tracks)

    def finish(self, others: Array) -> None:
        """Raises if it is hidden, unless that is by another entity."""
        near = grown(others, round(self._size / 4))
        if self._hidden_from is not None and (self._mistaken or share(near, self.mask) < 0.5):
            raise self._lost(self._hidden_from)

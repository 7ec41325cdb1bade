"""The one pass over a recording."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations

import cv2
import numpy as np

from effect_perception.camera import Frame, Image
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.recording.evidence.hands import HandFinder, SeenHand, Square
from effect_perception.recording.evidence.masks import Segmenter, grown, main_pieces
from effect_perception.recording.evidence.odometry import Odometry, Placement
from effect_perception.recording.evidence.points import PointTracker
from effect_perception.recording.evidence.reading import chunks
from effect_perception.recording.evidence.sightings import Evidence, Key, sighting_of
from effect_perception.recording.evidence.watcher import Watcher
from effect_perception.recording.problems import TrackError
from effect_perception.recording.prompts import Prompt

__all__ = ["first_masks", "follow", "hand_mask"]

_MOST_OF_THE_IMAGE = 0.4
_NOWHERE: Array = np.empty((0, 2))


def _union(masks: Iterable[Array], image: Image) -> Array:
    return np.asarray(np.logical_or.reduce([np.zeros(image.color.shape[:2], bool), *masks]))


def hand_mask(hands: Sequence[SeenHand], image: Image) -> Array:
    """Each hand's digits, its palm and the start of its forearm."""
    mask = np.zeros(image.color.shape[:2], np.uint8)
    for pixels, per_metre in hands:
        digits = [pixels[[0, *range(n, n + 4)]].astype(np.int32) for n in range(1, 21, 4)]
        cv2.polylines(mask, digits, False, 1, max(1, round(0.028 * per_metre)))
        arm = np.array([pixels[9], 2.5 * pixels[0] - 1.5 * pixels[9]], np.int32)
        cv2.polylines(mask, [arm], False, 1, max(1, round(0.06 * per_metre)))
    return mask > 0


def first_masks(
    first: Image, prompts: Mapping[str, Prompt], segmenter: Segmenter
) -> dict[str, Array]:
    masks = {}
    for name, prompt in prompts.items():
        others = [other.pixels().mean(0) for key, other in prompts.items() if key != name]
        masks[name] = main_pieces(segmenter.find(first.color, prompt, np.reshape(others, (-1, 2))))
    for name, mask in masks.items():
        if mask.sum() < 40 or mask.mean() > _MOST_OF_THE_IMAGE:
            text = (
                f"the prompt of {name!r} picks {mask.mean():.1%} of the image, which is no object. "
                "Click on the middle of it, or give a --box."
            )
            raise TrackError("no object", 0, name, text)
        if isinstance(first, Frame) and len(first.points(grown(mask, -2))) < max(
            10, 0.15 * mask.sum()
        ):
            text = (
                f"few of the pixels of {name!r} have depth, which fails on clear, black and shiny "
                "things and too near the camera. Give --no-depth."
            )
            raise TrackError("no depth", 0, name, text)
    for small, large in combinations(sorted(masks, key=lambda name: masks[name].sum()), 2):
        if (masks[small] & masks[large]).sum() > 0.7 * masks[large].sum():
            text = (
                f"{small!r} and {large!r} pick the same object. Use one name for all clicks on "
                "one object, or give each a --box."
            )
            raise TrackError("no object", 0, small, text)
        masks[large] &= ~masks[small]
    return masks


def _squares(image: Image, watchers: Iterable[Watcher]) -> list[Square]:
    """The palm detector misses a hand that is small in its input, so it also looks closer."""
    size = np.array(image.color.shape[1::-1])
    corners = np.array([w.centre + side * w.size for w in watchers for side in (-1, 1)])
    side = max(1.4 * np.ptp(corners, axis=0).max(), 0.45 * size.max())
    near = [Square((corners.min(0) + corners.max(0)) / 2, side)] if side < 0.8 * size.max() else []
    return [*near, Square(size / 2, size.max())]


def _key(
    frame: int,
    image: Image,
    placement: Placement,
    hands: Sequence[SeenHand],
    watchers: Mapping[str, Watcher],
) -> Key:
    seen, covered = {}, hand_mask(hands, image)
    for name, watcher in watchers.items():
        if watcher.mask.any():
            cover = _union((w.mask for w in watchers.values() if w is not watcher), image) | covered
            cover |= watcher.newcomers(image)
            seen[name] = sighting_of(watcher.mask, image, cover)._replace(flow=watcher.flow)
    return Key(frame, image.time, placement, hands, seen)


def follow(
    first: Image,
    rest: Iterable[Image],
    prompts: Mapping[str, Prompt],
    models: tuple[Segmenter, PointTracker, HandFinder],
    progress: Callable[[int], object] | None = None,
) -> Evidence:
    segmenter, tracker, find_hands = models
    masks = first_masks(first, prompts, segmenter)
    watchers = {name: Watcher(first, mask, segmenter, tracker) for name, mask in masks.items()}
    hands = find_hands(first.color, _squares(first, watchers.values()), ())
    busy = grown(_union(masks.values(), first) | hand_mask(hands, first), 6)
    odometry = Odometry(first, busy, np.array([w.centre for w in watchers.values()]))
    evidence = Evidence(
        first, first, [_key(0, first, odometry.placement, hands, watchers)], [first.time]
    )
    for chunk in chunks(first, rest):
        evidence.last = now = chunk[-1]
        evidence.times += [image.time for image in chunk[1:]]
        before, hands = hands, find_hands(now.color, _squares(now, watchers.values()), hands)
        busy = _union((w.mask for w in watchers.values()), now) | hand_mask(hands, now)
        placement = odometry.advance(now, grown(busy, 6))
        claims = {name: w.unchanged(now, placement.warp)[1] for name, w in watchers.items()}
        # What is on the move has first claim, or a twin that it passes would take its mask.
        for name, watcher in sorted(watchers.items(), key=lambda item: -item[1].speed):
            span = chunk[0].time - first.time, now.time - first.time
            clicks = [(x, y) for t, x, y in prompts[name].later if span[0] < t - 1e-3 <= span[1]]
            mask = segmenter.find(now.color, Prompt(tuple(clicks)), _NOWHERE) if clicks else None
            if mask is not None and mask.any():
                watcher.restart(now, mask, placement.warp)
            else:
                others = _union((claim for key, claim in claims.items() if key != name), now)
                watcher.advance(chunk, placement.warp, others, hand_mask(before, now))
            claims[name] = watcher.mask
        evidence.keys.append(_key(len(evidence.times) - 1, now, placement, hands, watchers))
        if progress:
            progress(len(chunk) - 1)
    if len(evidence.times) < 3:
        raise InputError(
            f"The recording has {len(evidence.times)} frames. Give a video of the whole task."
        )
    lasts = evidence.times[-1] - first.time
    if late := [
        time for p in prompts.values() for time, *_ in p.later if not 1e-3 < time <= lasts + 1e-3
    ]:
        raise InputError(
            f"There is no later frame at {late[0]:g} s: the recording lasts {lasts:.2f} s."
        )
    return evidence

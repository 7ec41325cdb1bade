"""Sharpens what one camera saw with what the robot knows: what it holds moves with its hand."""

from dataclasses import replace

import numpy as np
from effect_perception import Demonstration, Hand, Touch
from effect_perception.holds import runs
from pewam_control.geometry import Array, Box, norm

__all__ = ["gripped"]

_WITHIN_REACH = 0.03
_LANDING_S = 0.4
"""After this long, the camera's estimate of something that was let go has come to rest."""


def _gap(point: Array, keypoints: Array) -> float:
    return float(Box.of(keypoints).gap(point))


def gripped(
    seen: Demonstration, position: Array, rotation: Array, opening: Array, squeezing: Array
) -> Demonstration | None:
    """The demonstration with the robot's own pinches, or None if it made none."""
    tracks = {name: track.copy() for name, track in seen.tracks.items()}
    across = rotation[:, :, 1]
    tips = position[:, None] + np.array([[-0.5], [0.5]]) * (opening[:, None] * across)[:, None]
    hands = [Hand((), pair, axes[:, 2]) for pair, axes in zip(tips, rotation, strict=True)]
    for closed in (slice(begin, last + 1) for begin, last in runs(squeezing)):
        name = min(
            tracks, key=lambda name: _gap(position[closed.start], tracks[name][closed.start])
        )
        track, before = tracks[name], tracks[name][closed.start].copy()
        first = closed.start + int((opening[closed] < np.median(opening[closed]) + 0.001).argmax())
        held, rest = slice(first, closed.stop), closed.stop + round(_LANDING_S * seen.rate_hz)
        if opening[first] < 0.001 or _gap(position[first], before) > _WITHIN_REACH:
            continue
        own = (before - position[first]) @ rotation[first]
        track[closed.start : first] = before
        track[held] = position[held, None] + own @ rotation[held].swapaxes(1, 2)
        # It stays where the hand left it, unless the camera saw it fall or roll away.
        left, after = track[closed.stop - 1], track[min(rest, len(track) - 1)]
        if norm(left.mean(0) - after.mean(0)) < _WITHIN_REACH:
            track[rest:] = left + (track[rest:] - after).mean(1, keepdims=True)
            track[closed.stop : rest] = left
        for step in range(first, closed.stop):
            pressing = across[step], -across[step]
            touches = tuple(Touch(name, *touch) for touch in zip(tips[step], pressing, strict=True))
            hands[step] = replace(hands[step], touches=touches)
    return replace(seen, tracks=tracks, hand=hands) if any(h.touches for h in hands) else None

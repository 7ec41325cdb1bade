"""Point trackers. Each follows points through a short run of frames, and is then seeded afresh."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from effect_perception.demonstration import Array
from effect_perception.errors import InputError, require
from effect_perception.recording.evidence.masks import Window, grown, pixels_of

__all__ = ["CoTracker", "PointTracker", "PointTracks", "lucas_kanade", "seeds"]

_MOST_POINTS = 60
_HUB = "facebookresearch/co-tracker:82e02e8029753ad4ef13cf06be7f4fc5facdda4d"
"""torch.hub runs this code, so it is the commit that the adapter was tried with."""


class PointTracks(NamedTuple):
    pixels: Array
    """Shape (frames, points, 2)."""
    visible: Array
    """Shape (frames, points)."""

    def ends(self) -> tuple[Array, Array]:
        """The first and last pixels of the points that lasted."""
        return self.pixels[0, self.visible[-1]], self.pixels[-1, self.visible[-1]]


PointTracker = Callable[[Sequence[Array], Array], PointTracks]
"""Takes RGB frames, and one or more pixels (n, 2) in the first of them."""


def seeds(color: Array, mask: Array, hands: Array) -> Array:
    """Corners well inside the mask and clear of the hands. A plain surface has none."""
    area = (window := Window.around(pixels_of(mask), mask.shape, 4)).area
    gray, inside = (
        cv2.cvtColor(color[area], cv2.COLOR_RGB2GRAY),
        grown(mask[area] & ~hands[area], -3),
    )
    inside &= cv2.cornerMinEigenVal(gray, 5) > 1e-4
    found = cv2.goodFeaturesToTrack(gray, _MOST_POINTS, 0.01, 4, mask=inside.view(np.uint8))
    return np.empty((0, 2)) if found is None else np.asarray(found).reshape(-1, 2) + window[:2]


def lucas_kanade(colors: Sequence[Array], start: Array) -> PointTracks:
    """OpenCV's pyramidal flow. A point ends when tracking it back misses by a pixel."""
    pixels, visible = [start.astype(np.float32)], [np.ones(len(start), bool)]
    step = np.zeros(2, np.float32)
    for before, after in pairwise(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY) for color in colors):
        here = pixels[-1]
        there, found, _ = _flow(before, after, here, here + step)
        back, _, _ = _flow(after, before, there, there - step)
        good = visible[-1] & (found[:, 0] > 0) & (np.linalg.norm(back - here, axis=1) < 1)
        step = np.median((there - here)[good], axis=0) if good.any() else step
        pixels.append(there)
        visible.append(good)
    return PointTracks(np.array(pixels), np.array(visible))


def _flow(before: Array, after: Array, pixels: Array, guess: Array) -> tuple[Array, Array, Array]:
    flags = cv2.OPTFLOW_USE_INITIAL_FLOW
    return cv2.calcOpticalFlowPyrLK(
        before, after, pixels, guess, winSize=(13, 13), maxLevel=2, flags=flags
    )


class CoTracker:
    """CoTracker 3's online model through torch.hub. Its licence is non-commercial.

    `source` is a checkout of its repository, in place of the download.
    """

    def __init__(
        self, source: Path | None = None, device: str | None = None, *, pretrained: bool = True
    ) -> None:
        self._torch = torch = require("torch", "cotracker")
        self._device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        where = {"source": "local"} if source else {"trust_repo": True, "skip_validation": True}
        try:
            model = torch.hub.load(
                str(source or _HUB), "cotracker3_online", pretrained=pretrained, **where
            )
        except (OSError, RuntimeError, ImportError) as error:
            raise InputError(
                f"Cannot load CoTracker from {source or _HUB} ({error}). Its code and weights are "
                "downloaded on first use. Connect once, or use --tracker opencv."
            ) from error
        self._model = model.to(self._device)

    def __call__(self, colors: Sequence[Array], start: Array) -> PointTracks:
        torch, model = self._torch, self._model
        video = torch.from_numpy(np.stack(colors)).to(self._device).permute(0, 3, 1, 2)[None]
        # Integer queries would be rounded as the model rescales them.
        queries = np.column_stack([np.zeros(len(start)), start]).astype(np.float32)
        with torch.inference_mode():
            first = torch.from_numpy(queries)[None].to(self._device)
            model(video[:, :1].float(), is_first_step=True, queries=first)
            # A run that is shorter than one step still needs its one window.
            for begin in range(0, max(len(colors) - model.step, 1), model.step):
                pixels, visible = model(video[:, begin : begin + 2 * model.step].float())
        tracks = PointTracks(pixels[0].cpu().numpy().copy(), visible[0].cpu().numpy().copy())
        tracks.pixels[0], tracks.visible[0] = start, True
        return tracks

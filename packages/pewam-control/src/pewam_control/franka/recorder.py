"""Keeps the steps of a run or a demonstration, with their times and camera views."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
from effect_spec import Program
from PIL import Image

from pewam_control.episode import Episode
from pewam_control.franka.feed import Feed
from pewam_control.geometry import Array
from pewam_control.loop import Step
from pewam_control.protocols import STEP_S

__all__ = ["MOST_VIEW_BYTES", "Recorder"]

_VIEW_WIDTH = 320
MOST_VIEW_BYTES = 2**31


class Recorder:
    """Call `mark` as each step's state is measured, and `add` once the step is known."""

    def __init__(
        self, program: Program, clock: Callable[[], float], feeds: Mapping[str, Feed]
    ) -> None:
        self._program, self._clock, self._feeds = program, clock, feeds
        self._steps: list[Step] = []
        self._times: list[float] = []
        self._views: dict[str, list[Array]] = {name: [] for name in feeds}
        self._bytes = 0
        self.mark()

    @property
    def full(self) -> bool:
        """Whether the views have reached `MOST_VIEW_BYTES`, after which nothing more is kept."""
        return self._bytes >= MOST_VIEW_BYTES

    def mark(self) -> None:
        self._marked = self._clock(), [feed.frame.color for feed in self._feeds.values()]

    def add(self, step: Step) -> None:
        time, images = self._marked
        if not self.full and (not self._times or time > self._times[-1]):
            self._steps.append(step)
            self._times.append(time)
            for views, image in zip(self._views.values(), images, strict=True):
                views.append(np.asarray(Image.fromarray(image).reduce(_shrink(image))))
                self._bytes += views[-1].nbytes
        self.mark()

    def episode(self) -> Episode:
        """Its times are the robot's own, so a slow step shows as a long one."""
        times = np.array(self._times)
        views = {name: np.array(images) for name, images in self._views.items() if images}
        episode = Episode.of(self._program, self._steps)
        return replace(episode, time=times - times[:1], views=views)

    def film(self) -> Iterator[Array]:
        """The first camera's views, one for each `STEP_S` of real time."""
        images = next(iter(self._views.values()))
        for moment in np.arange(self._times[0], self._times[-1] + STEP_S / 2, STEP_S):
            yield images[int(np.searchsorted(self._times, moment, "right")) - 1]

    def __len__(self) -> int:
        return len(self._steps)


def _shrink(image: Array) -> int:
    return max(int(image.shape[1]) // _VIEW_WIDTH, 1)

"""The files that a run on the arm leaves."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pewam_control.outputs import check_output, write_atomically
from pewam_control.protocols import SetupError
from pewam_control.video import SUFFIXES, write_video

if TYPE_CHECKING:
    from pewam_control.franka.recorder import Recorder

__all__ = ["Files", "check_files"]


def check_files(
    log: Path | None, episode: Path | None, video: Path | None, inputs: Iterable[Path | None] = ()
) -> None:
    for path, suffixes in ((log, [".json"]), (episode, [".npz"]), (video, SUFFIXES)):
        if path:
            check_output(path, *suffixes, inputs=inputs)


@dataclass(frozen=True)
class Files:
    """With no `episode`, the steps are saved beside the log, without camera views."""

    log: Path
    episode: Path | None = None
    video: Path | None = None

    @property
    def steps(self) -> Path:
        return self.episode or self.log.with_suffix(".steps.npz")

    def save(self, log: dict[str, Any], recorder: "Recorder") -> tuple[list[str], list[str]]:
        """What was written, and why the rest was not. One failure must not cost the other files."""
        text = json.dumps({"format": "pewam-franka-log", "version": 1, **log}, indent=2) + "\n"
        writers: dict[Path, Callable[[Path], None]] = {
            self.log: lambda path: write_atomically(path, text)
        }
        if len(recorder):
            writers[self.steps] = lambda path: recorder.episode().save(path)
            if self.video:
                writers[self.video] = lambda path: write_video(path, recorder.film())
        wrote, problems = [], []
        for path, write in writers.items():
            try:
                write(path)
                wrote.append(str(path))
            except SetupError as error:
                problems.append(str(error))
        return wrote, problems

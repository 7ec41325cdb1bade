"""A program under edit: its history, and where it is saved."""

import os
from collections import deque
from collections.abc import Callable
from itertools import count
from pathlib import Path

import effect_spec
from effect_spec import Program

from pewam_control.outputs import check_output
from pewam_control.protocols import SetupError

__all__ = ["Draft"]

_UNDO_STEPS = 200


class Draft:
    """`source` is never written. Saves go to `out`, or else to a new file in `folder`."""

    def __init__(self, source: Path, folder: Path, out: Path | None = None) -> None:
        self.program = self._saved = effect_spec.load(source)
        if self.program.frame == "image":
            raise SetupError(
                f"{source} is in pixels, and this editor is 3D: use `effect-spec view` and "
                "`effect-spec edit`"
            )
        if out and out.exists() and out.samefile(source):
            raise SetupError(f"{out} is the original, which is kept: give -o another name")
        if not out and not os.access(folder, os.W_OK):
            raise SetupError(f"cannot save in {folder}: give -o a file in a writable folder")
        if out:
            check_output(out, ".json")
        self._stem, self._folder, self._out = source.stem, out.parent if out else folder, out
        self.past: deque[Program] = deque(maxlen=_UNDO_STEPS)
        self.future: list[Program] = []

    @property
    def is_saved(self) -> bool:
        return self.program == self._saved

    def apply(self, edit: Callable[[Program], Program]) -> None:
        """Make one of effect-spec's edits. If it raises, nothing has changed."""
        edited = edit(self.program)
        if edited != self.program:
            self.past.append(self.program)
            self.future.clear()
            self.program = edited

    def undo(self) -> None:
        if self.past:
            self.future.append(self.program)
            self.program = self.past.pop()

    def redo(self) -> None:
        if self.future:
            self.past.append(self.program)
            self.program = self.future.pop()

    def save(self) -> Path:
        out = self._out or self._unused("edited")
        effect_spec.save(self.program, out)
        self._out, self._saved = out, self.program
        return out

    def keep_unsaved(self) -> Path | None:
        """Put unsaved edits in a file of their own, since the last save may be the one wanted."""
        if self.is_saved:
            return None
        out = self._unused("unsaved")
        effect_spec.save(self.program, out)
        return out

    def _unused(self, word: str) -> Path:
        names = (f"{self._stem}.{word}{f'-{n}' * (n > 1)}.json" for n in count(1))
        return next(path for name in names if not os.path.lexists(path := self._folder / name))

"""A program under edit: its history, and where it is saved."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import gettempdir

import effect_spec
from effect_spec import Program, ProgramError
from effect_spec.outputs import write_atomically

from pewam_control.outputs import check_output
from pewam_control.protocols import SetupError

__all__ = ["Draft"]

_UNDO_STEPS = 200


class Draft:
    """`source` is never written. Saves go to `out`, or else to a new file in `folder`."""

    def __init__(self, source: Path, folder: Path, out: Path | None = None) -> None:
        self.program = effect_spec.load(source)
        self._saved: Program | None = self.program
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
        # Absolute, so that a folder that is removed and made again can be saved in.
        self.stem, self._out = source.stem, out and out.absolute()
        self._folder = (out.parent if out else folder).absolute()
        self._kept: tuple[Path, bytes] | None = None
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
        """If this fails the program counts as unsaved, since an earlier save may be gone too."""
        out, self._saved = self._out or self._unused(self._folder, "edited"), None
        effect_spec.save(self.program, out)
        self._out, self._saved = out, self.program
        return out

    def keep_unsaved(self) -> Path | None:
        """Put unsaved edits in a file of their own, since the last save may be the one wanted.

        The file goes where saves go, or failing that in the home or the temporary folder. It takes
        the place of the one that was kept before, which is removed once nothing is unsaved.
        """
        earlier = self._still_kept()
        self._kept = None if self.is_saved else self._keep(earlier)
        kept = self._kept[0] if self._kept else None
        if earlier and earlier != kept:
            with suppress(OSError):
                earlier.unlink()
        return kept

    def shown(self, path: Path) -> str:
        """Only its name if it is where saves go, and otherwise the whole path."""
        return path.name if path.parent == self._folder else str(path)

    def _still_kept(self) -> Path | None:
        """The file that was last kept, unless someone has changed or removed it since."""
        with suppress(OSError):
            if self._kept and self._kept[0].read_bytes() == self._kept[1]:
                return self._kept[0]
        return None

    def _keep(self, earlier: Path | None) -> tuple[Path, bytes]:
        content, failures = effect_spec.dumps(self.program).encode(), []
        for folder in self._folders():
            out = (
                earlier if earlier and earlier.parent == folder else self._unused(folder, "unsaved")
            )
            try:
                write_atomically(out, content)
            except ProgramError as error:
                failures.append(error)
            else:
                return out, content
        raise failures[0]

    def _folders(self) -> Iterator[Path]:
        yield self._folder
        with suppress(RuntimeError):  # A user may have no home.
            yield Path.home()
        with suppress(OSError):
            yield Path(gettempdir())

    def _unused(self, folder: Path, word: str) -> Path:
        names = (f"{self.stem}.{word}{f'-{n}' * (n > 1)}.json" for n in count(1))
        return next(path for name in names if not os.path.lexists(path := folder / name))

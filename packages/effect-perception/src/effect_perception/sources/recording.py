"""What every kind of recording gives."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path

from effect_perception.camera import Image, Intrinsics

__all__ = ["Recording"]


@dataclass(frozen=True)
class Recording:
    """Each iteration reads from the start. It gives `Frame`s if there is depth."""

    read: Callable[[], Generator[Image]]
    count: int | None = None
    """About how many frames there are."""
    intrinsics_file: Path | None = None
    files: tuple[Path, ...] = ()
    """A folder's images."""
    intrinsics: Intrinsics | None = None
    """The lens that a bag states for its colour."""

    def __iter__(self) -> Generator[Image]:
        return self.read()

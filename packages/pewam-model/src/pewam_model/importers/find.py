"""Lists the episodes under the paths that a user gives."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from pewam_control.episode import Episode

from pewam_model import ModelError
from pewam_model.importers.source import Source
from pewam_model.recipes import Recipe

__all__ = ["find_files", "fingerprint", "sources_in"]

_SUFFIXES = (".npz", ".hdf5", ".h5")
_LEROBOT = Path("meta", "info.json")


def _under(path: Path, recipe: Recipe) -> list[Path]:
    if not path.is_dir() or (path / _LEROBOT).is_file():
        return [path]
    suites = [path / suite for suite in recipe.suites]
    if any(suite.is_dir() for suite in suites):
        if missing := [suite.name for suite in suites if not suite.is_dir()]:
            raise ModelError(f"{path} lacks the recipe's {missing}: add them, or name each folder")
        return [file for suite in suites for file in _under(suite, recipe)]
    visible = [child for child in sorted(path.iterdir()) if not child.name.startswith(".")]
    chosen = [child for child in visible if child.is_dir() or child.suffix.lower() in _SUFFIXES]
    return [file for child in chosen for file in _under(child, recipe)]


def find_files(paths: Sequence[Path], recipe: Recipe) -> list[Path]:
    """Episode files, HDF5 files and LeRobot folders, less those that the recipe holds out."""
    if missing := [path for path in paths if not path.exists()]:
        raise ModelError(f"there is no file or folder {missing[0]}")
    found = {file.resolve(): file for path in paths for file in _under(path, recipe)}
    if not (files := [file for file in found.values() if file.stem not in recipe.held_out]):
        raise ModelError(
            f"{', '.join(map(str, paths))} holds no .npz episode, .hdf5 file or LeRobot data set "
            "that the recipe does not hold out"
        )
    return files


def fingerprint(files: Sequence[Path], description: Path | None = None) -> str:
    """Of their names and sizes, and of what is said of each LeRobot data set."""
    parts = [part for file in files for part in (file, *sorted(file.rglob("*"))) if part.is_file()]
    listing: list[object] = [(part.name, part.stat().st_size) for part in parts]
    for root in filter(Path.is_dir, files):
        from pewam_model.importers.description import Description

        # The import names a data set that it cannot read, and goes on without it.
        with suppress(ModelError, ValueError):
            listing.append(Description.load(root, description))
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:12]


def _read_episode(path: Path, image_size: int) -> Episode:
    return Episode.load(path)


def sources_in(file: Path, assets: Sequence[Path], description: Path | None) -> list[Source]:
    if file.is_dir():
        from pewam_model.importers.lerobot import lerobot_sources

        return lerobot_sources(file, description)
    if file.suffix.lower() == ".npz":
        return [Source(str(file), partial(_read_episode, file))]
    if file.suffix.lower() not in _SUFFIXES:
        raise ModelError(f"its name must end in {', '.join(_SUFFIXES)}")
    from pewam_model.importers.hdf5 import hdf5_sources

    return hdf5_sources(file, assets)

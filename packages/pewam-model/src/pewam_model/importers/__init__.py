"""Demonstrations to episodes, and episodes to a corpus. It needs the `importers` extra."""

from pewam_model.importers.build import Imported, import_corpus, load_windows

__all__ = ["Imported", "import_corpus", "load_windows"]

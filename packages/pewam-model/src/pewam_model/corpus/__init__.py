"""The procedural corpus: random programs, run kinematically by the loop and its teacher."""

from pewam_model.corpus.build import build_corpus

__all__ = ["build_corpus"]

"""Batches for the four queries. A batch depends only on its key, so any rank can make its part."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from pewam_model import ModelError
from pewam_model.network import QUERIES, STREAMS
from pewam_model.recipes import RECIPES, Recipe
from pewam_model.windows import Corpus

__all__ = ["Batches", "Sampler"]

_DROP_SCENE = 0.1
_FROM_NOISE = 0.75
"""The share of streams trained at time 0, where the first and hardest sampling step is taken."""


class Sampler:
    """Draws from a range of a corpus's rows, with the senses that are named."""

    def __init__(
        self,
        corpus: Corpus,
        start: int,
        stop: int,
        recipe: Recipe = RECIPES["quick"],
        senses: Collection[str] = (),
    ) -> None:
        self._corpus, self._senses, self._shared_time = corpus, senses, recipe.shared_time
        everything, tracked = np.arange(start, stop), corpus.tracked[start:stop]
        # The teacher follows a track where there is one, so each query needs its own kind of row.
        self._pools = [everything[tracked], everything[~tracked], everything, everything]
        if not tracked.any():
            raise ModelError(f"{corpus.folder} has too few windows with a track: add more data")
        # A push or a joint always has a track, so demonstrations of those hold no goal query.
        inverse, goal, *rest = recipe.queries
        self._shares = (inverse + goal, 0.0, *rest) if tracked.all() else recipe.queries

    def draw(self, size: int, *key: int, part: slice = slice(None)) -> dict[str, Tensor]:
        """Images stay as bytes. Only `part` of the batch is read from disk."""
        rng = np.random.default_rng(key)
        counts = rng.multinomial(size, self._shares)
        pools = zip(self._pools, counts, strict=True)
        picks = [pool[rng.integers(len(pool), size=n)] for pool, n in pools if n]
        time = rng.random((size, len(STREAMS))) * (rng.random((size, 1)) > _FROM_NOISE)
        drawn = {
            "clean": np.repeat([*QUERIES.values()], counts, axis=0),
            "time": time[:, [0] * len(STREAMS)] if self._shared_time else time,
            "noise": rng.standard_normal((size, sum(STREAMS.values())), dtype=np.float32),
            "keep_scene": rng.random((size, 1)) > _DROP_SCENE,
        }
        batch = self._corpus.read(np.concatenate(picks)[part], self._senses)
        batch |= {name: np.array(values[part], np.float32) for name, values in drawn.items()}
        return {name: torch.from_numpy(values) for name, values in batch.items()}


@dataclass(frozen=True)
class Batches(Dataset[dict[str, Tensor]]):
    """One rank's part of each step's batch."""

    recipe: Recipe
    main: Sampler
    second: Sampler | None = None
    rank: int = 0
    ranks: int = 1

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        recipe, part = self.recipe, slice(self.rank, None, self.ranks)
        mixed = 0 if self.second is None else round(recipe.mix * recipe.batch)
        size = recipe.batch - mixed
        batch = self.main.draw(size, recipe.seed, index, part=part)
        if self.second is None or not mixed:
            return batch
        part = slice((self.rank - size) % self.ranks, None, self.ranks)
        more = self.second.draw(mixed, recipe.seed, index, 1, part=part)
        return {name: torch.cat([batch[name], more[name]]) for name in batch}

"""Draws a batch for the four queries and scores the network on it."""

import numpy as np
import torch
from torch import Tensor

from pewam_model import ModelError
from pewam_model.network import QUERIES, STREAMS, Network
from pewam_model.network.frame import Batch, View
from pewam_model.network.streams import encode_hand, encode_program, split, spread
from pewam_model.windows import Corpus, unpack

__all__ = ["STREAM_WEIGHTS", "Sampler", "stream_losses"]

QUERY_SHARES = (0.55, 0.25, 0.15, 0.05)
STREAM_WEIGHTS = (1.0, 1.0, 1.0, 0.5)
_DROP_SCENE = 0.1
_FROM_NOISE = 0.75
"""The share of streams trained at time 0, where the first and hardest sampling step is taken."""


class Sampler:
    """Batches from a range of a corpus's rows. A batch depends only on its key."""

    def __init__(self, corpus: Corpus, start: int, stop: int) -> None:
        self._rows = corpus.rows
        everything, tracked = np.arange(start, stop), corpus.tracked[start:stop]
        # The teacher follows a track where there is one, so each query needs its own kind of row.
        self._pools = [everything[tracked], everything[~tracked], everything, everything]
        if not all(len(pool) for pool in self._pools):
            raise ModelError("the corpus is too small to hold every query: use more --effects")

    def draw(self, size: int, *key: int) -> dict[str, Tensor]:
        rng = np.random.default_rng(key)
        counts = rng.multinomial(size, QUERY_SHARES)
        picks = [
            pool[rng.integers(len(pool), size=n)]
            for pool, n in zip(self._pools, counts, strict=True)
        ]
        batch = unpack(self._rows[np.concatenate(picks)])
        batch["clean"] = np.repeat([*QUERIES.values()], counts, axis=0)
        batch["time"] = rng.random((size, len(STREAMS))) * (rng.random((size, 1)) > _FROM_NOISE)
        batch["noise"] = rng.standard_normal((size, sum(STREAMS.values())), dtype=np.float32)
        batch["keep_scene"] = rng.random((size, 1)) > _DROP_SCENE
        return {name: torch.from_numpy(values).float() for name, values in batch.items()}


def stream_losses(network: Network, batch: Batch, *, bf16: bool = False) -> Tensor:
    """The loss on each stream. A clean stream adds none."""
    view, clean = View(batch), batch["clean"]
    # Given, the effect is the program's window; predicted, it is what the entity really did.
    effect = torch.where(clean[:, 0, None, None, None] > 0, batch["window"], batch["realised"])
    effect, terminal = encode_program(view, effect, batch["terminal"])
    target = torch.cat([effect, *encode_hand(view, batch), terminal], 1)
    time = torch.maximum(batch["time"], clean)
    noisy = torch.lerp(batch["noise"], target, spread(time))
    with torch.autocast(clean.device.type, torch.bfloat16, enabled=bf16):
        guess = network(network.condition(view, clean, batch["keep_scene"]), noisy, time)
    # Nearly an absolute error: where the teacher switches, it picks a side and does not average.
    errors = ((guess.float() - target).square() + 0.02**2).sqrt() - 0.02
    return (torch.stack([part.mean(1) for part in split(errors)], 1) * (1 - clean)).mean(0)

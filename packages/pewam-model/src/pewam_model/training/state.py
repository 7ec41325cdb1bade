"""What a run resumes from."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from pewam_model import ModelError, checkpoint
from pewam_model.network import Network
from pewam_model.recipes import Recipe
from pewam_model.training.optimiser import Optimiser
from pewam_model.windows import Corpus

__all__ = ["RunState", "check_run_folder"]

_FILE = "state.safetensors"


def _differences(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    """Each value that differs, as in "recipe.steps (30, not 31)"."""
    for key, value in wanted.items():
        if isinstance(old := saved.get(key), dict) and isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _differences(old, value))
        elif old != value:
            yield f"{key} ({old}, not {value})"


def check_run_folder(out: Path) -> None:
    """A run saves its state before its weights, so weights alone came from elsewhere."""
    if (out / checkpoint.FILE).exists() and not (out / _FILE).exists():
        raise ModelError(
            f"{out / checkpoint.FILE} would be lost, and there is no run to resume beside it: "
            "choose another folder"
        )


class RunState:
    """The network and the optimiser: from the folder's checkpoint, else `start`, else the seed."""

    def __init__(
        self,
        out: Path,
        recipe: Recipe,
        corpora: Mapping[str, Corpus],
        start: Path | None,
        device: torch.device,
    ) -> None:
        self.file = out / _FILE
        about = {name: corpus.identity for name, corpus in corpora.items()} | {
            "recipe": asdict(recipe),
            "start": start and checkpoint.digest(start),
        }
        self.about = json.loads(json.dumps(about))
        torch.manual_seed(recipe.seed)
        source = self.file if self.file.exists() else start
        self.network = checkpoint.load_network(source) if source else Network(recipe.network)
        self.optimiser = Optimiser(self.network.to(device), recipe)
        self.step = 0
        if source == self.file:
            tensors, saved = checkpoint.read(self.file)
            if difference := next(_differences(saved, self.about), None):
                raise ModelError(
                    f"{out} holds a run with another {difference}: "
                    "repeat its options to resume it, or choose another folder"
                )
            self.optimiser.load({name: t.to(device) for name, t in tensors.items()})
            self.step = saved["step"]

    def save(self, step: int, validation: Mapping[str, float]) -> None:
        now = {**self.about, "step": step, "validation": validation}
        checkpoint.save_network(
            self.network, self.file, now, dtype=torch.float32, extra=self.optimiser.state()
        )

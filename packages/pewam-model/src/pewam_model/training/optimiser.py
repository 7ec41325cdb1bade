"""Muon for the hidden matrices and AdamW for the rest, on one schedule."""

from collections.abc import Mapping

import torch
from torch import Tensor

from pewam_model.network import Network
from pewam_model.recipes import Recipe

__all__ = ["Optimiser"]


class Optimiser:
    def __init__(self, network: Network, recipe: Recipe) -> None:
        self._recipe = recipe
        self._parameters = dict(network.named_parameters())
        hidden = {
            name
            for name, p in self._parameters.items()
            if p.ndim == 2 and not name.startswith("heads") and "embed" not in name
        }
        matrices = [p for name, p in self._parameters.items() if name in hidden]
        rest = [p for name, p in self._parameters.items() if name not in hidden]
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
        ]

    def step(self, number: int) -> None:
        """Applies the gradients and clears them. The rate warms up, then falls in a line to 0."""
        rate = self._recipe.learning_rate * min((number + 1) / 100, 1 - number / self._recipe.steps)
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            part.step()
            part.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"optimiser/{name}/{key}": value
            for part in self._parts
            for name, parameter in self._parameters.items()
            for key, value in part.state.get(parameter, {}).items()
        }

    def load(self, tensors: Mapping[str, Tensor]) -> None:
        for label, value in tensors.items():
            if label.startswith("optimiser/"):
                _, name, key = label.split("/")
                part = self._parts[0 if key == "momentum_buffer" else 1]
                part.state[self._parameters[name]][key] = value.clone()

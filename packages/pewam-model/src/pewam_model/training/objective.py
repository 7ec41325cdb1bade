"""The flow-matching loss."""

import torch
from torch import Tensor, nn

from pewam_model.network import Network
from pewam_model.network.frame import Batch
from pewam_model.network.streams import encode_streams, split, spread

__all__ = ["STREAM_WEIGHTS", "Objective", "stream_losses"]

STREAM_WEIGHTS = (1.0, 1.0, 1.0, 0.5)


def stream_losses(network: Network, batch: Batch, *, bf16: bool = False) -> Tensor:
    """The loss on each stream. A clean stream adds none."""
    view, clean = network.view(batch), network.givable(batch["clean"])
    # Given, the effect is the program's window; predicted, it is what the entity really did.
    effect = torch.where(clean[:, 0, None, None, None] > 0, batch["window"], batch["realised"])
    target = encode_streams(view, effect)
    time = torch.maximum(batch["time"], clean)
    noisy = torch.lerp(batch["noise"], target, spread(time))
    with torch.autocast(clean.device.type, torch.bfloat16, enabled=bf16):
        guess = network(network.condition(view, clean, batch["keep_scene"]), noisy, time)
    # Nearly an absolute error: where the teacher switches, it picks a side and does not average.
    errors = ((guess - target).square() + 0.02**2).sqrt() - 0.02
    losses = torch.stack([part.mean(1) for part in split(errors)], 1)
    return (losses * network.present(1 - clean)).mean(0)


class Objective(nn.Module):
    """The weighted loss as one module, which is what gets distributed or compiled."""

    def __init__(self, network: Network, *, bf16: bool) -> None:
        super().__init__()
        self.network, self.bf16 = network, bf16

    def forward(self, batch: Batch) -> Tensor:
        losses = stream_losses(self.network, batch, bf16=self.bf16)
        return losses @ torch.tensor(STREAM_WEIGHTS).to(losses)

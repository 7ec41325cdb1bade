"""Losses on episodes that were not trained on."""

from collections.abc import Callable

import torch
from torch import Tensor

from pewam_model.network import STREAMS, Network
from pewam_model.training.batches import Sampler
from pewam_model.training.objective import STREAM_WEIGHTS, stream_losses

__all__ = ["validate"]

_WINDOWS, _WINDOWS_WITH_IMAGES, _AT_ONCE_WITH_IMAGES = 4096, 1024, 128


def _losses(
    network: Network, sampler: Sampler, spoil: Callable[[Tensor], Tensor] | None = None
) -> Tensor:
    size, parts = _WINDOWS, 1
    if network.senses is not None:
        size, parts = _WINDOWS_WITH_IMAGES, _WINDOWS_WITH_IMAGES // _AT_ONCE_WITH_IMAGES
    device, losses = next(network.parameters()).device, []
    for part in range(parts):
        drawn = sampler.draw(size, 0, part=slice(part, None, parts))
        batch = {name: values.to(device) for name, values in drawn.items()}
        if spoil is not None:
            batch["images"] = spoil(batch["images"])
        with torch.no_grad():
            losses.append(stream_losses(network, batch))
    return torch.stack(losses).mean(0).cpu()


def validate(network: Network, sampler: Sampler, *, spoiled: bool = False) -> dict[str, float]:
    """Each stream's loss and their weighted total.

    `spoiled` adds the totals with black images and with each window given another's images,
    which show how much the network uses them.
    """
    weights, losses = torch.tensor(STREAM_WEIGHTS), _losses(network, sampler)
    found = dict(zip(STREAMS, losses, strict=True)) | {"total": losses @ weights}
    if spoiled and network.senses is not None:
        found["images_blanked"] = _losses(network, sampler, torch.zeros_like) @ weights
        found["images_swapped"] = _losses(network, sampler, lambda x: x.roll(1, 0)) @ weights
    return {name: round(float(loss), 5) for name, loss in found.items()}

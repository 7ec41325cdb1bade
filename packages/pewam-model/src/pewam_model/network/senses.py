"""The observation tokens of the `paper` preset: two views, proprioception, and any other goal."""

import math

import torch
from torch import Tensor, nn

from pewam_model.network.frame import Batch
from pewam_model.recipes import NetworkConfig
from pewam_model.windows import PROPRIO, VIEWS, VOCABULARY, WORDS

__all__ = ["Senses", "sense_shapes"]

_STRIDE = 32
_PROPRIO_UNITS = torch.tensor([1.0] * 7 + [0.2] * 3 + [0.5] * 4 + [0.02] * 2)


def sense_shapes(config: NetworkConfig) -> dict[str, tuple[int, ...]]:
    """The inputs that a network takes besides `INPUTS`."""
    if not (size := config.image_size):
        return {}
    shapes: dict[str, tuple[int, ...]] = {"images": (VIEWS, size, size, 3), "proprio": (PROPRIO,)}
    if config.conditioning == "goal-image":
        shapes["goal_image"] = (size, size, 3)
    if config.conditioning == "language":
        shapes["instruction"] = (WORDS,)
    return shapes


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1
) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    nn.init.normal_(layer.weight, std=gain * math.sqrt(2 / (inputs * size * size)))
    return layer


class _Residual(nn.Module):
    """A branch that starts small needs no batch statistics, which would differ between ranks."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3, gain=0.1)
        self.skip = _convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.second(torch.relu(self.first(x))) + self.skip(x))


class _Camera(nn.Module):
    """From (batch, size, size, 3) in 0 to 255, to a token for each 32 by 32 pixels."""

    def __init__(self, first: int, width: int) -> None:
        super().__init__()
        widths = [first, *(first << stage for stage in range(4) for _ in range(2))]
        self.layers = nn.Sequential(
            _convolution(3, first, 7, 2),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, 1),
            *map(_Residual, widths, widths[1:]),
        )
        self.norm, self.out = nn.LayerNorm(widths[-1]), nn.Linear(widths[-1], width)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.layers((images / 64 - 2).permute(0, 3, 1, 2))
        tokens: Tensor = self.out(self.norm(maps.flatten(2).mT))
        return tokens


class Senses(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.conditioning, width = config.conditioning, config.width
        self.cameras = nn.ModuleList(_Camera(config.vision_width, width) for _ in range(VIEWS))
        self.embed_proprio = nn.Linear(PROPRIO, width)
        patches = math.ceil(config.image_size / _STRIDE) ** 2
        goal = {"goal-image": patches, "language": WORDS}.get(self.conditioning, 0)
        self.embed_places = nn.Parameter(0.3 * torch.randn(VIEWS * patches + 1 + goal, width))
        if self.conditioning == "language":
            self.embed_words = nn.Embedding(VOCABULARY, width)

    def forward(self, batch: Batch, keep_goal: Tensor | None = None) -> Tensor:
        like = self.embed_places
        images, proprio = batch["images"].to(like).unbind(1), batch["proprio"]
        tokens = [camera(image) for camera, image in zip(self.cameras, images, strict=True)]
        tokens.append(self.embed_proprio((proprio / _PROPRIO_UNITS.to(proprio)).to(like))[:, None])
        if self.conditioning == "goal-image":
            tokens.append(self.cameras[0](batch["goal_image"].to(like)))
        if self.conditioning == "language":
            tokens.append(self.embed_words(batch["instruction"].int()))
        if keep_goal is not None and len(tokens) > VIEWS + 1:
            tokens[-1] = tokens[-1] * keep_goal[:, None]
        return torch.cat(tokens, 1) + like

"""One transformer over the four streams, each with its own flow time."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pewam_model.network.features import hand_features, program_features, scene_features
from pewam_model.network.frame import View
from pewam_model.network.streams import STREAMS, split, spread
from pewam_model.recipes import NetworkConfig
from pewam_model.windows import INPUTS

__all__ = ["Network"]


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class _Gated(nn.Module):
    """A residual SwiGLU layer. Its products suit geometry, which is full of them."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 2 * hidden), nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.up(self.norm(x)).chunk(2, -1)
        out: Tensor = x + self.down(functional.silu(gate) * value)
        return out


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = _Gated(width, 2 * width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # Over so few tokens, sums of products beat the batched matrix kernels.
        scores = (q[:, :, :, None] * k[:, :, None]).sum(-1) * q.shape[-1] ** -0.5
        mixed = (scores.softmax(-1)[..., None] * v[:, :, None]).sum(-2)
        out: Tensor = self.mlp(x + self.out(mixed.transpose(1, 2).flatten(2)))
        return out


class Network(nn.Module):
    """Predicts the clean streams from noisy ones, given what is observed and what is clamped.

    The streams travel as one vector, in the order of `STREAMS`. `clean` and `time` have a column
    for each stream.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        width, wide, narrow = config.width, config.encoder_width, config.scene_width
        blank = View({name: torch.zeros(1, *shape) for name, shape in INPUTS.items()})
        features, boxes = self._features(blank, torch.ones(1, len(STREAMS)))
        self.scene = _mlp(boxes.shape[-1], narrow, narrow)
        self.encoder = nn.Sequential(
            nn.Linear(features.shape[-1] + narrow, wide),
            *(_Gated(wide, wide) for _ in range(config.encoder_depth)),
            nn.Linear(wide, len(STREAMS) * width),
        )
        self.embed = nn.ModuleList(nn.Linear(size + 1, width) for size in STREAMS.values())
        self.blocks = nn.Sequential(*(_Block(width, config.heads) for _ in range(config.depth)))
        self.heads = nn.ModuleList(nn.Linear(width, size) for size in STREAMS.values())

    @staticmethod
    def _features(view: View, clean: Tensor) -> tuple[Tensor, Tensor]:
        has_effect, _, _, has_terminal = clean.chunk(len(STREAMS), 1)
        hand, entry = hand_features(view)
        effect, terminal = program_features(view)
        features = torch.cat([hand, effect * has_effect, terminal * has_terminal, clean], 1)
        return features, scene_features(view, entry, has_terminal)

    def condition(self, view: View, clean: Tensor, keep_scene: Tensor | None = None) -> Tensor:
        """What each stream's token is told of the observation, the same at every flow time."""
        with torch.autocast(clean.device.type, enabled=False):
            features, boxes = self._features(view, clean)
        scene = self.scene(boxes).amax(1)
        if keep_scene is not None:
            scene = scene * keep_scene
        context: Tensor = self.encoder(torch.cat([features.to(scene), scene], 1))
        return context.view(len(context), len(STREAMS), -1)

    def forward(self, context: Tensor, streams: Tensor, time: Tensor) -> Tensor:
        # Scaling by the time hides pure noise, which says nothing about the answer.
        parts = zip(self.embed, split(streams), time.chunk(len(STREAMS), 1), strict=True)
        tokens = torch.stack([embed(torch.cat([x * t, t], 1)) for embed, x, t in parts], 1)
        tokens = self.blocks(context + tokens).unbind(1)
        return torch.cat([head(x) for head, x in zip(self.heads, tokens, strict=True)], 1)

    def sample(self, view: View, given: Tensor, clean: Tensor, noise: Tensor, steps: int) -> Tensor:
        """Euler steps from the noise, with the clean streams clamped to what is given."""
        context, keep = self.condition(view, clean), spread(clean)
        x = noise
        for step in range(steps):
            x = torch.lerp(x, given, keep)
            guess = self(context, x, clean + (1 - clean) * (step / steps))
            x = x + (guess - x) / (steps - step)
        return torch.lerp(x, given, keep)

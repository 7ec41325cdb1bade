"""One transformer over the four streams, each with its own flow time."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pewam_model.network import features as geometry
from pewam_model.network.frame import Batch, View
from pewam_model.network.layers import Block, Gated, Memory
from pewam_model.network.senses import Senses, sense_shapes
from pewam_model.network.streams import STREAMS, split, spread
from pewam_model.recipes import NetworkConfig
from pewam_model.windows import HORIZON, INPUTS

__all__ = ["Context", "Network"]

_HIDDEN = -1e4
"""An attention bias that hides a token, and still fits in fp16."""


class Context(NamedTuple):
    """What the streams are told of the observation. It is the same at every flow time."""

    geometry: Tensor
    """Added to the streams' tokens."""
    seen: Tensor | None = None
    """Observation tokens. They never attend to the streams, so `memory` can stand in for them."""
    memory: list[Memory] | None = None


class Network(nn.Module):
    """Predicts the clean streams from noisy ones, given what is observed and what is clamped.

    The streams travel as one vector, in the order of `STREAMS`. `clean` and `time` have a column
    for each stream. Geometry is computed in the inputs' precision, and the rest in the weights'.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.inputs = INPUTS | sense_shapes(config)
        """The shape of each field that it reads from a batch."""
        self._counts = [HORIZON if config.step_tokens else 1] * 3 + [1]
        sizes = [size // n for size, n in zip(STREAMS.values(), self._counts, strict=True)]
        width, wide, narrow = config.width, config.encoder_width, config.scene_width
        blank = View({name: torch.zeros(1, *shape) for name, shape in INPUTS.items()})
        features, boxes = self._features(blank, torch.ones(1, len(STREAMS)))
        self.scene = nn.Sequential(
            nn.Linear(boxes.shape[-1], narrow), nn.ReLU(), nn.Linear(narrow, narrow)
        )
        self.encoder = nn.Sequential(
            nn.Linear(features.shape[-1] + narrow, wide),
            *(Gated(wide, wide) for _ in range(config.encoder_depth)),
            nn.Linear(wide, len(STREAMS) * width),
        )
        self.embed = nn.ModuleList(nn.Linear(size + 1, width) for size in sizes)
        self.blocks = nn.ModuleList(
            Block(width, config.heads, config.mlp_ratio) for _ in range(config.depth)
        )
        self.heads = nn.ModuleList(nn.Linear(width, size) for size in sizes)
        if config.step_tokens:
            self.embed_steps = nn.Parameter(0.3 * torch.randn(sum(self._counts), width))
        self.senses = Senses(config) if config.image_size else None

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype

    def view(self, batch: Batch) -> View:
        return View(batch, absolute=self.config.absolute)

    def givable(self, clean: Tensor) -> Tensor:
        """`clean`, less the program for a network that is conditioned on something else."""
        return clean if self.config.conditioning == "program" else _only(clean, 0, 1, 1, 0)

    def present(self, per_stream: Tensor) -> Tensor:
        """Zeroes the column of a stream that this network does without."""
        return per_stream if self.config.execution else _only(per_stream, 1, 0, 1, 1)

    def _features(self, view: View, clean: Tensor) -> tuple[Tensor, Tensor]:
        if self.config.conditioning != "program":
            hand, boxes = geometry.unprogrammed_features(view)
            return torch.cat([hand, clean], 1), boxes
        has_effect, _, _, has_terminal = clean.chunk(len(STREAMS), 1)
        hand, entry = geometry.hand_features(view)
        effect, terminal = geometry.program_features(view)
        features = torch.cat([hand, effect * has_effect, terminal * has_terminal, clean], 1)
        return features, geometry.scene_features(view, entry, has_terminal)

    def condition(self, view: View, clean: Tensor, keep: Tensor | None = None) -> Context:
        """Where `keep` is 0, the other entities and a goal image or an instruction are dropped."""
        with torch.autocast(clean.device.type, enabled=False):
            features, boxes = self._features(view, clean)
        scene = self.scene(boxes.to(self.dtype)).amax(1)
        if keep is not None:
            scene = scene * keep
        context: Tensor = self.encoder(torch.cat([features.to(scene), scene], 1))
        context = context.view(len(context), len(STREAMS), -1)
        if self.config.step_tokens:
            parts = zip(context.chunk(len(STREAMS), 1), self._counts, strict=True)
            context = torch.cat([x.expand(-1, n, -1) for x, n in parts], 1) + self.embed_steps
        return Context(context, None if self.senses is None else self.senses(view.batch, keep))

    def remember(self, context: Context) -> Context:
        """Runs the observation tokens through the layers once, for all the sampling steps."""
        if (x := context.seen) is None:
            return context
        memory = []
        for block in self.blocks:
            x, keys_and_values = block(x)
            memory.append(keys_and_values)
        return Context(context.geometry, None, memory)

    def forward(self, context: Context, streams: Tensor, time: Tensor) -> Tensor:
        rows, tokens = len(streams), []
        times = self.present(time).chunk(len(STREAMS), 1)
        for embed, x, t, n in zip(self.embed, split(streams), times, self._counts, strict=True):
            # Scaling by the time hides pure noise, which says nothing about the answer.
            steps = torch.cat([(x * t).reshape(rows * n, -1), t.expand(-1, n).reshape(-1, 1)], 1)
            tokens.append(embed(steps.to(self.dtype)).view(rows, n, -1))
        parts = self._transform(context, context.geometry + torch.cat(tokens, 1))
        heads = zip(self.heads, parts.split_with_sizes(self._counts, 1), strict=True)
        return torch.cat([head(x.flatten(0, 1)).view(rows, -1) for head, x in heads], 1).to(streams)

    def _transform(self, context: Context, x: Tensor) -> Tensor:
        seen, bias = 0, None
        if context.seen is not None:
            seen, x = context.seen.shape[1], torch.cat([context.seen, x], 1)
            observed = torch.arange(x.shape[1], device=x.device) < seen
            bias = (_HIDDEN * (observed[:, None] & ~observed)).to(x)
        for number, block in enumerate(self.blocks):
            past, last = context.memory and context.memory[number], block is self.blocks[-1]
            x, _ = block(x, past, skip=seen) if last else block(x, past, bias)
        return x

    def sample(
        self,
        view: View,
        given: Tensor,
        clean: Tensor,
        noise: Tensor,
        steps: int,
        *,
        cached: bool = True,
    ) -> Tensor:
        """Euler steps from the noise, with the clean streams clamped to what is given."""
        clean = self.givable(clean)
        context, keep = self.condition(view, clean), spread(clean)
        if cached and steps > 1:
            context = self.remember(context)
        x = noise
        for step in range(steps):
            x = torch.lerp(x, given, keep)
            guess = self(context, x, clean + (1 - clean) * (step / steps))
            x = x + (guess - x) / (steps - step)
        return torch.lerp(x, given, keep)


def _only(per_stream: Tensor, *wanted: int) -> Tensor:
    return per_stream * torch.tensor(wanted).to(per_stream)

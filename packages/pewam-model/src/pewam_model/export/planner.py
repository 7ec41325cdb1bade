"""What the graph computes, and fixed inputs to trace and check it with."""

import torch
from torch import Tensor, nn

from pewam_model.network import STREAMS, Network
from pewam_model.network.streams import decode_plan, encode_program, split
from pewam_model.windows import INPUTS, VOCABULARY

__all__ = ["OUTPUTS", "Planner", "example_inputs"]

OUTPUTS = ("positions", "turns", "openings")


class Planner(nn.Module):
    """The inverse query or, with no track, the goal query: from the inputs and noise to a plan."""

    def __init__(self, network: Network, steps: int, *, cached: bool = True) -> None:
        super().__init__()
        self.network, self.steps, self.cached = network, steps, cached

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        *fields, noise = inputs
        batch = dict(zip(self.network.inputs, fields, strict=True))
        view = self.network.view(batch)
        effect, terminal = encode_program(view, batch["window"], batch["terminal"])
        given = torch.cat([effect, *split(noise)[1:3], terminal], 1)
        first, *_, last = torch.eye(len(STREAMS), device=noise.device)
        clean = view.flag("tracked") * first + last
        sampled = self.network.sample(view, given, clean, noise, self.steps, cached=self.cached)
        _, execution, action, _ = split(sampled)
        return decode_plan(view, execution if self.network.config.execution else None, action)


def example_inputs(network: Network, seed: int) -> dict[str, Tensor]:
    """Inputs of the right shapes and sizes: boxes scattered about a hand, and random pictures."""
    generator = torch.Generator().manual_seed(seed)
    corners = torch.cartesian_prod(*[torch.tensor([-0.03, 0.03])] * 3)

    def random(*shape: int) -> Tensor:
        return torch.randn(1, *shape, generator=generator)

    inputs = {name: 0.05 * random(*shape) for name, shape in INPUTS.items()}
    for name in ("entity", "others", "window", "terminal"):
        inputs[name] = corners + inputs[name][..., :1, :]
    inputs["rotation"] = torch.diag(torch.tensor([1.0, -1, -1]))[None]
    inputs["flags"] = (inputs["flags"] > 0).float()
    for name, shape in network.inputs.items():
        if name == "proprio":
            inputs[name] = 0.05 * random(*shape)
        elif name not in INPUTS:
            count = VOCABULARY if name == "instruction" else 256
            inputs[name] = torch.randint(count, (1, *shape), generator=generator).float()
    return inputs | {"noise": random(sum(STREAMS.values()))}

"""The layers that both presets are built from."""

import torch
from torch import Tensor, nn
from torch.nn import functional

__all__ = ["Block", "Gated", "Memory"]

Memory = tuple[Tensor, Tensor]
"""One layer's keys and values."""

_FEW_TOKENS = 4


class Gated(nn.Module):
    """A residual SwiGLU layer. Its products suit geometry, which is full of them."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 2 * hidden), nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.up(self.norm(x)).chunk(2, -1)
        out: Tensor = x + self.down(functional.silu(gate) * value)
        return out


def _attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    if bias is not None or k.shape[2] > _FEW_TOKENS:
        return functional.scaled_dot_product_attention(q, k, v, bias)
    # Over so few tokens, sums of products beat the batched matrix kernels.
    scores: Tensor = (q[:, :, :, None] * k[:, :, None]).sum(-1) * q.shape[-1] ** -0.5
    return (scores.softmax(-1)[..., None] * v[:, :, None]).sum(-2)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, mlp_ratio: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = Gated(width, mlp_ratio * width)

    def forward(
        self, x: Tensor, past: Memory | None = None, bias: Tensor | None = None, skip: int = 0
    ) -> tuple[Tensor, Memory]:
        """The tokens also attend to `past`. The first `skip` are read, and give no output."""
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if past is not None:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        if skip:
            x, q = x[:, skip:], q[:, :, skip:]
        mixed = _attend(q, k, v, bias)
        return self.mlp(x + self.out(mixed.transpose(1, 2).flatten(2))), (k, v)

"""Named recipes: how large a network, on how much data, for how long."""

from dataclasses import dataclass, field

__all__ = ["RECIPES", "NetworkConfig", "Recipe"]


@dataclass(frozen=True)
class NetworkConfig:
    """The defaults are the `compact` preset."""

    depth: int = 2
    width: int = 128
    heads: int = 4
    encoder_depth: int = 4
    encoder_width: int = 320
    scene_width: int = 64


@dataclass(frozen=True)
class Recipe:
    effects: int
    """The size of the corpus, where the recipe has to make its own."""
    steps: int
    batch: int = 1024
    learning_rate: float = 3e-3
    seed: int = 0
    network: NetworkConfig = field(default_factory=NetworkConfig)


RECIPES = {
    "smoke": Recipe(effects=64, steps=30, batch=64, network=NetworkConfig(1, 32, 2, 1, 64, 16)),
    "quick": Recipe(effects=2_000, steps=6_000),
    "shipped": Recipe(effects=12_000, steps=40_000),
}

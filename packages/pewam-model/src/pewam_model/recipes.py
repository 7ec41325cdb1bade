"""Named recipes: how large a network, on how much data, for how long; and their ablations."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pewam_model import ModelError

__all__ = [
    "ABLATIONS",
    "CONDITIONINGS",
    "PAPER",
    "PRECISIONS",
    "RECIPES",
    "NetworkConfig",
    "Recipe",
]

CONDITIONINGS = ("program", "goal-image", "language", "none")
PRECISIONS = ("auto", "fp32", "tf32", "bf16")
"""`auto` is bf16 on a processor that has instructions for it, and otherwise fp32."""


@dataclass(frozen=True)
class NetworkConfig:
    """The defaults are the `compact` preset."""

    depth: int = 2
    width: int = 128
    heads: int = 4
    encoder_depth: int = 4
    encoder_width: int = 320
    scene_width: int = 64
    mlp_ratio: int = 2
    step_tokens: bool = False
    """A token for each step of a stream, in place of one for the whole stream."""
    image_size: int = 0
    """The side of the two square views. With 0 it sees neither images nor joint angles."""
    vision_width: int = 64
    """The first stage of each view's encoder. With 64 it has ResNet-18's layers."""
    conditioning: str = "program"
    absolute: bool = False
    """Effect and terminal as base-frame places, and not as displacements from the entity."""
    execution: bool = True
    """Without it, that stream carries nothing and takes no loss."""

    def __post_init__(self) -> None:
        if self.conditioning not in CONDITIONINGS:
            raise ModelError(f"{self.conditioning!r} is not one of {', '.join(CONDITIONINGS)}")
        if self.conditioning in ("goal-image", "language") and not self.image_size:
            raise ModelError(
                f"{self.conditioning} conditioning needs a network with cameras: use --recipe paper"
            )


@dataclass(frozen=True)
class Recipe:
    effects: int
    """The size of the procedural corpus, where the recipe has to make its own."""
    steps: int
    batch: int = 1024
    learning_rate: float = 3e-3
    seed: int = 0
    network: NetworkConfig = field(default_factory=NetworkConfig)
    queries: tuple[float, float, float, float] = (0.55, 0.25, 0.15, 0.05)
    """The shares of the inverse, goal, forward and inverse-dynamics queries."""
    shared_time: bool = False
    """One flow time for all the noised streams."""
    mix: float = 0.0
    """The share of each batch that comes from a second corpus."""
    precision: str = "auto"
    sampling_steps: int = 1
    """Of the model that `train` exports."""
    copies: int = 8
    """Copies of each imported window that start with the hand a little astray."""
    suites: tuple[str, ...] = ()
    """The subfolders to import from a folder of data sets; all of them if empty."""
    held_out: tuple[str, ...] = ()
    """The names, less their suffixes, of files that are never imported."""


PAPER = NetworkConfig(
    depth=8,
    width=512,
    heads=8,
    encoder_width=1024,
    mlp_ratio=4,
    step_tokens=True,
    image_size=128,
    absolute=True,
)
_NARROW = replace(
    PAPER, depth=2, width=64, heads=2, encoder_depth=3, encoder_width=192, mlp_ratio=2
)

RECIPES = {
    "smoke": Recipe(effects=64, steps=30, batch=64, network=NetworkConfig(1, 32, 2, 1, 64, 16)),
    "quick": Recipe(effects=2_000, steps=1_500),
    "shipped": Recipe(effects=12_000, steps=16_000),
    # Its network is that of the weights that it starts from.
    "finetune": Recipe(effects=512, steps=1_200, batch=512, learning_rate=3e-4, mix=0.75),
    "paper": Recipe(
        effects=0,
        steps=30_000,
        batch=192,
        learning_rate=3e-4,
        network=PAPER,
        mix=0.1,
        precision="fp32",
        sampling_steps=20,
        copies=0,
        suites=("libero_90", "libero_10", "libero_goal"),
        held_out=(
            "put_the_bowl_on_the_stove_demo",
            "put_the_wine_bottle_on_top_of_the_cabinet_demo",
            "turn_on_the_stove_demo",
        ),
    ),
    "paper-small": Recipe(
        effects=0,
        steps=2_500,
        batch=128,
        network=replace(_NARROW, image_size=32, vision_width=8),
        copies=4,
    ),
}


def _network(**changes: Any) -> Callable[[Recipe], Recipe]:
    return lambda recipe: replace(recipe, network=replace(recipe.network, **changes))


ABLATIONS: dict[str, Callable[[Recipe], Recipe]] = {
    "shared-time": lambda recipe: replace(recipe, shared_time=True),
    "no-execution": _network(execution=False),
    "inverse-only": lambda recipe: replace(recipe, queries=(1.0, 0.0, 0.0, 0.0)),
    "no-paired-corpus": lambda recipe: replace(recipe, mix=0.0),
    "displacements": _network(absolute=False),
}
"""The paper's retrained variants."""

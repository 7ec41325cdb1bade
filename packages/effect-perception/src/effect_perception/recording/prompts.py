"""What the user says about the objects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from effect_spec.program import JOINT_TYPES, SHAPES

from effect_perception.demonstration import Array
from effect_perception.errors import InputError

__all__ = ["JOINTS", "TABLE", "Prompt", "check_prompts"]

JOINTS = (*JOINT_TYPES, "none")
TABLE = "table"
_MOST_ENTITIES = 16
_SIZES = 0.005, 2.0


@dataclass(frozen=True)
class Prompt:
    """Points on an object in the first frame, a box (x0, y0, x1, y1) round it, or both.

    The other fields overrule what the fit would find.
    """

    clicks: tuple[tuple[float, float], ...] = ()
    box: tuple[float, float, float, float] | None = None
    shape: str | None = None
    """One of the format's shapes."""
    size: float | None = None
    """The longest side of its box, in metres."""
    joint: str | None = None
    """"slide", "hinge" or "none"."""
    support: str | None = None
    """The prompted object that it ends on, in or pouring into, or "table"."""
    later: tuple[tuple[float, float, float], ...] = ()
    """Clicks on it in later frames, each as seconds from the first frame, x and y."""

    def pixels(self) -> Array:
        """The clicks, then the box's two corners."""
        return np.array([*np.ravel(self.clicks), *(self.box or ())]).reshape(-1, 2)

    def scaled(self, factor: float) -> "Prompt":
        pixels = ((self.pixels() + 0.5) * factor - 0.5).tolist()
        count = len(self.clicks)
        box = self.box and (*pixels[count], *pixels[count + 1])
        later = tuple((time, x * factor, y * factor) for time, x, y in self.later)
        return replace(self, clicks=tuple(map(tuple, pixels[:count])), box=box, later=later)


def check_prompts(prompts: Mapping[str, Prompt], width: int, height: int) -> None:
    if not 0 < len(prompts) <= _MOST_ENTITIES:
        raise InputError(
            f"{len(prompts)} objects are prompted. Name 1 to {_MOST_ENTITIES} with "
            "--click NAME X Y or --box NAME X0 Y0 X1 Y1."
        )
    for name, prompt in prompts.items():
        if not name.strip() or not len(prompt.pixels()):
            raise InputError(f"The object {name!r} needs a name, and a --click or a --box.")
        pixels = np.vstack([prompt.pixels(), np.reshape(prompt.later, (-1, 3))[:, 1:]])
        if not ((pixels >= 0) & (pixels <= (width, height))).all():
            raise InputError(
                f"The prompt of {name!r}, {pixels.tolist()}, is outside the {width}x{height} "
                "image. Give x from the left and then y from the top, in pixels."
            )
        if prompt.box and np.subtract(prompt.box[2:], prompt.box[:2]).min() < 4:
            raise InputError(
                f"The box of {name!r}, {prompt.box}, is empty. Give left, top, right, bottom."
            )
        if prompt.size is not None and not _SIZES[0] <= prompt.size <= _SIZES[1]:
            raise InputError(
                f"The size of {name!r}, {prompt.size:g}, is not {_SIZES[0]} to {_SIZES[1]:g}. Give "
                "its longest side in metres."
            )
        supports = (*(other for other in prompts if other != name), TABLE)
        for what, given, known in (
            ("shape", prompt.shape, SHAPES),
            ("joint", prompt.joint, JOINTS),
            ("support", prompt.support, supports),
        ):
            if given is not None and given not in known:
                raise InputError(
                    f"The {what} of {name!r} cannot be {given!r}. Give one of {', '.join(known)}."
                )

"""The upright solids that an outline is explained by."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from effect_perception.demonstration import Array
from effect_perception.shapes.footprint import DIRECTIONS

__all__ = ["FORMS", "Form"]

_RING = DIRECTIONS[::3]
_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (0, 1)], float)
_BOWL = np.radians([30, 45, 60, 75, 90])
"""A bowl hides its foot, so it is taken for half an ellipsoid with a flat bottom."""


class Form(NamedTuple):
    build: Callable[[Array], list[Array]]
    """From positive sizes to the corners of its convex pieces, standing on the origin."""
    typical: tuple[float, ...]
    """Those sizes, as shares of the outline's width and height."""
    radii: int
    """How many of them are widths. The rest are heights."""
    price: float
    """The cost that its freedom must save, for it to be preferred."""
    is_round: bool = True
    hides_its_foot: bool = False

    def sized(self, sizes: Array | tuple[float, ...], wider: float, taller: float) -> Array:
        return np.asarray(np.where(np.arange(len(sizes)) < self.radii, wider, taller) * sizes)


def _turned(radii: Array, heights: Array) -> Array:
    flat = np.concatenate(radii[:, None, None] * _RING)
    return np.column_stack([flat, heights.repeat(len(_RING))])


def _cylinder(sizes: Array) -> list[Array]:
    return _cone(sizes[[0, 0, 1]])


def _cone(sizes: Array) -> list[Array]:
    return [_turned(sizes[:2], np.array([0, sizes[2]]))]


def _bottle(sizes: Array) -> list[Array]:
    heights = np.append(0, np.cumsum(sizes[2:]))
    return [_turned(sizes[[0, 0, 1]], heights[:3]), _turned(sizes[[1, 1]], heights[2:])]


def _bowl(sizes: Array) -> list[Array]:
    return [_turned(sizes[0] * np.sin(_BOWL), sizes[1] * (1 - np.cos(_BOWL) / np.cos(_BOWL[0])))]


def _box(sizes: Array) -> list[Array]:
    return [_CORNERS * sizes]


FORMS = (
    Form(_cylinder, (0.5, 0.5), 1, 0.0),
    Form(_bowl, (0.5, 0.5), 1, 0.0, hides_its_foot=True),
    Form(_cone, (0.4, 0.5, 0.5), 2, 14.0),
    Form(_bottle, (0.5, 0.25, 0.6, 0.2, 0.2), 2, 20.0),
    Form(_box, (0.4, 0.4, 0.5), 2, 4.0, is_round=False),
)

"""What a camera sees of each thing, beyond its box, shape and colour."""

from typing import NamedTuple

import numpy as np

from pewam_bench.recordings.assets import Piece

__all__ = ["FLOORS", "LOOKS", "TABLES", "WOODS", "Look", "Rod"]


class Rod(NamedTuple):
    """A capsule in an entity's own frame, in metres: a knob, or part of a handle."""

    start: tuple[float, ...]
    end: tuple[float, ...]
    radius: float


class Look(NamedTuple):
    pieces: tuple[Piece, ...] = ()
    """A model that is stretched to fill the box. With none, the entity's shape is drawn."""
    profile: tuple[tuple[float, float], ...] = ((1, 0), (1, 1))
    """A round shape's radius and height from foot to top, as shares of its box."""
    texture: str | None = None
    patterned: bool = False
    """Printed with blotches, if it has no texture."""
    rods: tuple[Rod, ...] = ()


def _metaworld(name: str) -> Piece:
    return Piece(f"metaworld/objects/meshes/{name}.stl")


def _robosuite(name: str, texture: str) -> Look:
    piece = Piece(f"robosuite/objects/meshes/{name}.obj")
    return Look((piece,), texture=f"robosuite/textures/{texture}.png")


def _textures(*names: str) -> tuple[str, ...]:
    return tuple(f"metaworld/textures/{name}.png" for name in names)


WOODS = _textures("light_wood", "real_door", "wood1", "wood2", "wood3", "wood_light")
TABLES = WOODS + _textures("granite", "marble", "navy_blue", "wood", "wood4", "light_wood_v2")
FLOORS = _textures("floor1", "floor2", "wood", "brick1", "plaster1")

_DARK, _STEEL = (0.06, 0.06, 0.08), (0.7, 0.7, 0.72)
_MUG_HANDLE = _metaworld("coffeemachine/handle")._replace(
    shift=(0.039, 0, 0.013), turn=(np.pi / 2, 0, 0), in_box=False
)
_FLASK = (
    _metaworld("thermos/therm_base")._replace(shift=(0, 0, 0.02), color=_STEEL),
    _metaworld("thermos/therm_body")._replace(shift=(0, 0, 0.14)),
    _metaworld("thermos/therm_cap")._replace(shift=(0, 0, 0.28), color=_STEEL),
)
_KEYBOARD = _metaworld("laptop/laptop_base"), _metaworld("laptop/laptop_keys")._replace(color=_DARK)
_PANEL = _metaworld("doorlock/door")
_SCREEN = _PANEL, _PANEL._replace(shift=(0, 0.006, 0), color=_DARK)
LOOKS = {
    "block": Look((_metaworld("block/block"),)),
    "puck": Look((_metaworld("puck/puck"),)),
    "flask": Look(_FLASK),
    "beaker": Look((_metaworld("coffeemachine/cup"),)),
    "mug": Look((_metaworld("coffeemachine/mug"), _MUG_HANDLE)),
    "tray": Look((_metaworld("bin/bin"),)),
    "drawer": Look((_metaworld("drawer/drawer"),)),
    "cabinet": Look((_metaworld("drawer/drawercase"),)),
    "cupboard": Look((_metaworld("doorlock/safe"),)),
    "panel": Look((_PANEL,)),
    "keyboard": Look(_KEYBOARD),
    "screen": Look(_SCREEN),
    "soda": _robosuite("can", "soda"),
    "milk": _robosuite("milk", "ceramic"),
    "cereal": _robosuite("cereal", "cereal"),
    "bread": _robosuite("bread", "bread"),
    "wine": _robosuite("bottle", "glass"),
    "plain": Look(),
    "bottle": Look(profile=((1, 0), (1, 0.6), (0.6, 0.78), (0.6, 1))),
    "cup": Look(profile=((0.72, 0), (1, 1))),
    "bowl": Look(profile=((0.5, 0), (0.78, 0.3), (0.93, 0.65), (1, 1))),
}

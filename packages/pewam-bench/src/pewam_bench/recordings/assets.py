"""Meshes and photographed textures, read from the data files of installed packages."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import mujoco
import numpy as np
from pewam_control.geometry import Array, from_rotvec
from pewam_control.protocols import SetupError

__all__ = ["PACKAGES", "Mesh", "Piece", "asset_path", "fitted_meshes", "load_texture"]

PACKAGES = {"metaworld": "assets", "robosuite": "models/assets"}
"""Each package's folder of assets. Neither package is imported."""


class Piece(NamedTuple):
    """One mesh file of a model, turned by a rotation vector and then shifted, in its own units."""

    asset: str
    shift: tuple[float, float, float] = (0, 0, 0)
    turn: tuple[float, float, float] = (0, 0, 0)
    color: tuple[float, float, float] | None = None
    """In place of the model's own paint."""
    in_box: bool = True
    """False for a handle, which sticks out of the entity's box."""


class Mesh(NamedTuple):
    triangles: Array
    """Shape (faces, 3 corners, 3)."""
    uv: Array | None = None
    """Shape (faces, 3 corners, 2)."""


def asset_path(asset: str) -> Path:
    """`asset` is a package's name, then a path within its assets."""
    package, _, path = asset.partition("/")
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise SetupError(
            f"These recordings use the meshes and textures of {package}, which is not installed. "
            "Install pewam-bench[recordings], or in a clone use `uv run --group bench`."
        )
    found = Path(spec.submodule_search_locations[0], PACKAGES[package], path)
    if not found.exists():
        raise SetupError(f"{found} is missing. Reinstall pewam-bench[recordings].")
    return found


def load_texture(asset: str) -> Array:
    """A square of RGB from 0 to 1."""
    image = np.asarray(cv2.imread(str(asset_path(asset))))
    return np.asarray(cv2.resize(image, (512, 512), interpolation=cv2.INTER_AREA)[..., ::-1] / 255)


def _load_mesh(piece: Piece) -> Mesh:
    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", file=str(asset_path(piece.asset)))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
    model, axes = spec.compile(), np.empty(9)
    # Compiling centres a mesh on its inertia, and the geom's pose undoes that.
    mujoco.mju_quat2Mat(axes, model.geom_quat[0])
    points = model.mesh_vert @ axes.reshape(3, 3).T + model.geom_pos[0]
    points = points @ from_rotvec(np.array(piece.turn, dtype=float)).T + piece.shift
    uv = model.mesh_texcoord[model.mesh_facetexcoord] if model.nmeshtexcoord else None
    return Mesh(points[model.mesh_face], uv)


def fitted_meshes(pieces: Sequence[Piece], half: Array) -> list[Mesh]:
    """The pieces, stretched together so that they fill a box about the origin."""
    meshes = [_load_mesh(piece) for piece in pieces]
    body = np.concatenate([m.triangles for m, p in zip(meshes, pieces, strict=True) if p.in_box])
    low, high = body.min((0, 1)), body.max((0, 1))
    return [Mesh((2 * m.triangles - low - high) / (high - low) * half, m.uv) for m in meshes]

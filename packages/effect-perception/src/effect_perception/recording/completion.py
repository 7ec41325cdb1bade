"""An entity's whole surface in its own frame, from the side that was seen and its symmetry."""

import numpy as np
from effect_spec.program import ROUND
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array
from effect_perception.poses import UP
from effect_perception.shapes import Surface
from effect_perception.shapes.faces import faces_of

__all__ = ["box_surface", "completed", "extended"]

_CELL = 0.003


def box_surface(half: Array, *, hollow: bool = False) -> Surface:
    """Its faces. A hollow one has no lid, and is seen from within as well."""
    box = faces_of(-half, half, max(_CELL, half.max() / 30))
    if not hollow:
        return box
    points, normals = box.where(box.normals[:, 2] < 1)
    return Surface(np.vstack([points, points - 0.004 * normals]), np.vstack([normals, -normals]))


def extended(model: Surface, more: Surface) -> Surface:
    """With those of the new points that it lacks, one to a cell."""
    keys = [np.hstack([s.points, 0.004 * s.normals]) for s in (model, more)]
    more = more.where(np.isinf(KDTree(keys[0]).query(keys[1], distance_upper_bound=0.0045)[0]))
    more = more.where(np.unique(more.points // _CELL, axis=0, return_index=True)[1])
    return Surface(*map(np.concatenate, zip(model, more, strict=True)))


def _spun(seen: Surface, turns: Array) -> Surface:
    matrices = Rotation.from_rotvec(turns[:, None] * UP).as_matrix()
    return Surface(*(np.concatenate(part @ matrices) for part in seen))


def completed(seen: Surface, half: Array, shape: str) -> tuple[Surface, bool]:
    """The surface, and whether it is whole. That of an irregular object stays as it was seen."""
    if shape in ROUND:
        body = seen.where(np.hypot(*seen.points[:, :2].T) < half[0] + 0.003)
        if len(body.points):
            turned = _spun(body, np.array([-0.3, 0.3])).points
            if np.mean(KDTree(seen.points).query(turned)[0] < 0.004) > 0.75:
                return extended(seen, _spun(body, np.linspace(0.4, 5.9, 14))), True
        return seen, False
    box = box_surface(half, hollow=shape == "bin")
    if np.mean(KDTree(box.points).query(seen.points)[0] < 0.005) > 0.8:
        return extended(seen, box), True
    return seen, False

"""Fits an upright box, cylinder, vessel or bin to a partial point cloud."""

import numpy as np
from effect_spec import Entity
from effect_spec.program import HOLLOW
from scipy.spatial import KDTree

from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses, as_points
from effect_perception.shapes.cloud import Surface, surface_of
from effect_perception.shapes.footprint import Footprint, footprint_of

__all__ = ["FEWEST_POINTS", "fit_entity", "shape_of", "upright"]

FEWEST_POINTS = 30
_WALL = 0.005
_THINNEST = 0.003


def shape_of(*, is_round: bool, is_hollow: bool) -> str:
    return (("box", "bin"), ("cylinder", "vessel"))[int(is_round)][int(is_hollow)]


def upright(footprint: Footprint, bottom: float, top: float, shape: str) -> Entity:
    """The entity that stands on this footprint."""
    axes = np.eye(3)
    axes[:2, :2] = footprint.axes
    half = np.maximum(np.append(footprint.half, (top - bottom) / 2), _THINNEST / 2)
    box = Poses(np.append(footprint.centre, bottom + half[2]), axes, half)
    wall = round(min(_WALL, float(half.min()) / 2), 4) if shape in HOLLOW else None
    return Entity(as_points(box.keypoints()), shape, wall)


def _top(surface: Surface) -> tuple[float, bool]:
    """Its height, and whether a flat face gives it."""
    heights = surface.points[:, 2]
    highest = float(np.quantile(heights, 0.995))
    flat = (heights > highest - 0.005) & (surface.normals[:, 2] > 0.9)
    if flat.mean() > 0.08:
        return float(np.median(heights[flat])), True
    return highest, False


def _with_far_edge(surface: Surface, edge: Array, eye: Array) -> Surface:
    middle = surface.points[:, :2].mean(0)
    edge = edge[(edge[:, :2] - middle) @ (middle - eye[:2]) > 0]
    edge = edge[KDTree(surface.points).query(edge)[0] < 0.007]
    # Twice over, so that they are not trimmed as strays.
    points = np.concatenate([surface.points, edge, edge])
    return Surface(points, np.concatenate([surface.normals, np.tile(UP, (2 * len(edge), 1))]))


def fit_entity(points: Array, floor: float, eye: Array, outline: Array | None = None) -> Entity:
    """The entity that these points (n, 3) lie on, standing on a surface at height `floor`.

    Points and `eye`, the camera's position, are in one frame with z up. A box's turn is known only
    up to quarter turns. `outline` holds the rays (n, 3) from `eye` that graze the entity, which
    place its far edge better than depth does. Raises `ValueError` with fewer than `FEWEST_POINTS`.
    """
    if len(points) < FEWEST_POINTS:
        raise ValueError(f"{len(points)} points are too few to fit a shape to")
    surface = surface_of(points, eye)
    top, is_flat = _top(surface)
    # A mask's edge takes in some of the table.
    raised = surface.points[:, 2] > floor + min(0.004, (top - floor) / 2)
    if raised.sum() >= FEWEST_POINTS:
        surface = surface.where(raised)
    if is_flat and eye[2] > top + 0.05:
        # Depth is noisy along the ray, and the top's plane says where on the ray a point is.
        rays = surface.points - eye
        on_top = (surface.points[:, 2] > top - 0.003) & (surface.normals[:, 2] > 0.8)
        surface.points[on_top] = eye + rays[on_top] * (top - eye[2]) / rays[on_top, 2:]
    if outline is not None and eye[2] > top + 0.05:
        surface = _with_far_edge(surface, eye + outline * (top - eye[2]) / outline[:, 2:], eye)
    footprint = footprint_of(surface)

    offsets = surface.points[:, :2] - footprint.centre
    inside, sunk = footprint.inside(surface.points), top - surface.points[:, 2]
    facing_in = (offsets * surface.normals[:, :2]).sum(1) < -0.5 * np.linalg.norm(offsets, axis=1)
    within = (facing_in | (inside > 0.4 * footprint.half.min())) & (inside > -0.002)
    rim = (sunk < 0.008) & (inside < 0.012)
    around = np.unique(np.arctan2(offsets[rim, 1], offsets[rim, 0]) // (np.pi / 6))
    lidded = np.sum((sunk < 0.004) & (inside > 0.65 * footprint.half.min())) > 0.01 * len(sunk)
    hollow = (within & (sunk > 0.01)).mean() > 0.08 and len(around) >= 8 and not lidded
    return upright(footprint, floor, top, shape_of(is_round=footprint.is_round, is_hollow=hollow))

"""An entity's box, shape and floor from its mask in a frame with depth."""

import numpy as np
from effect_spec import Entity
from scipy.spatial import KDTree

from effect_perception.camera import Frame, transformed
from effect_perception.demonstration import Array
from effect_perception.poses import unit
from effect_perception.recording.masks import grown, pixels_of
from effect_perception.recording.scene import Viewpoint
from effect_perception.recording.sightings import TrackError
from effect_perception.shapes.fit import FEWEST_POINTS, fit_entity

__all__ = ["NEEDS_DEPTH", "cloud_of", "floor_under", "solid_of"]

NEEDS_DEPTH = (
    "Depth fails on clear, black and shiny things and too near the camera. Move the camera back, "
    "cover the object, or give --no-depth."
)


def cloud_of(frame: Frame, mask: Array, view: Viewpoint) -> Array:
    """The mask's points, less those that spill over its edge onto what is behind."""
    core = frame.depth[grown(mask, -2) & (frame.depth > 0)]
    if len(core) >= FEWEST_POINTS:
        near, far = np.quantile(core, [0.03, 0.97])
        slack = 0.01 + 0.2 * (far - near)
        mask = mask & (frame.depth > near - slack) & (frame.depth < far + slack)
    return transformed(view.pose, frame.points(mask))


def floor_under(frame: Frame, mask: Array, view: Viewpoint) -> tuple[float, Array]:
    """The height that it stands at, and points of what it stands on if that is not the table."""
    points = cloud_of(frame, mask, view)
    ring = transformed(view.pose, frame.points(grown(mask, 7) & ~grown(mask, 2)))
    ring = ring[ring[:, 2] < np.quantile(points[:, 2], 0.01) + 0.004]
    ring = ring[KDTree(points[:, :2]).query(ring[:, :2])[0] < 0.015]
    if len(ring) < 20 or np.median(ring[:, 2]) < view.table_z + 0.004:
        return view.table_z, np.empty((0, 3))
    floor = float(np.quantile(ring[:, 2], 0.65))
    return floor, ring[np.abs(ring[:, 2] - floor) < 0.005]


def solid_of(name: str, frame: Frame, mask: Array, view: Viewpoint) -> tuple[Entity, Array]:
    """The entity in the first frame, and its points."""
    points = cloud_of(frame, mask, view)
    if len(points) < max(FEWEST_POINTS, 0.25 * mask.sum()):
        text = f"only {len(points)} of the {mask.sum()} pixels of {name!r} have depth."
        raise TrackError("no depth", 0, name, f"{text} {NEEDS_DEPTH}")
    edge = pixels_of(mask & ~grown(mask, -1))
    outline = view.rays(edge + 0.5 * unit(edge - edge.mean(0)))
    return fit_entity(points, floor_under(frame, mask, view)[0], view.eye, outline), points

"""Settles the program's frame from what the user gave and what depth shows."""

from dataclasses import dataclass

import numpy as np

from effect_perception.camera import Frame, Image, Intrinsics, Table, check_calibration, fit_table
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.recording.masks import grown
from effect_perception.recording.scene import Viewpoint

__all__ = ["Camera", "viewpoint_of"]


@dataclass(frozen=True)
class Camera:
    """What is known of the camera. All but `pose` are for recordings with no depth."""

    pose: Array | None = None
    """The 4x4 `base_from_camera`."""
    intrinsics: Intrinsics | None = None
    table_z: float | None = None
    """The table's height in the base frame."""
    table: Table | None = None
    """The table in the camera's frame, in place of `table_z`."""


def _seen_table(frame: Frame, entities: Array | None) -> Table:
    distance = float(np.median(frame.depth[frame.depth > 0])) if frame.depth.any() else 1.0
    if not 0.1 < distance < 3.5:
        raise InputError(
            f"The scene is {distance:.2f} m away, which is no table top. Check the depth's unit "
            "(--depth-unit is 0.001 for millimetres, 0.0001 for a D405)."
        )
    if entities is None:
        return fit_table(frame)
    return fit_table(frame, grown(entities, frame.depth.shape[0] // 5) & ~grown(entities, 4))


def viewpoint_of(first: Image, camera: Camera, entities: Array | None) -> Viewpoint | None:
    """None if the recording can only give an `image` program."""
    pose, table = camera.pose, camera.table
    if isinstance(first, Frame):
        lens, table = first.intrinsics, _seen_table(first, entities)
    elif all(known is None for known in vars(camera).values()):
        return None
    elif camera.intrinsics is None or (table is None and (pose is None or camera.table_z is None)):
        raise InputError(
            "With no depth, a 3D program needs --intrinsics and the table: either --calibration "
            "with --table-z, or --table-plane. Give none of them for an image program."
        )
    else:
        lens = camera.intrinsics.resized(*first.color.shape[1::-1])
    if table is not None:
        if pose is None:
            return Viewpoint(lens, table.table_from_camera(), 0.0, "table")
        return Viewpoint(lens, pose, check_calibration(pose, table), "base")
    view = Viewpoint(lens, np.asarray(pose), camera.table_z or 0.0, "base")
    low = np.array([lens.cx, 0.9 * lens.height])
    if view.eye[2] < view.table_z + 0.05 or view.rays(low)[2] > -0.05:
        raise InputError(
            f"With this calibration the camera does not look down on a table at z = {view.table_z}."
            " Check --table-z, and that the file holds the optical frame's pose in the base frame."
        )
    return view

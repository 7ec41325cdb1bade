"""The table as the cameras see it, which a calibration error may tilt a little."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from effect_spec import Program

from effect_perception.camera import fit_table, transformed
from effect_perception.demonstration import Array
from effect_perception.errors import InputError
from effect_perception.live.values import FindError, View

__all__ = ["CLEARANCE", "Ground", "ground_of"]

CLEARANCE = 0.005
"""Lower points cannot be told from the table by depth."""
_MOST_ERROR = 0.025


class Ground(NamedTuple):
    normal: Array
    offset: float

    def height(self, points: Array) -> Array:
        return np.asarray(points @ self.normal - self.offset)


def ground_of(program: Program, views: Sequence[View]) -> Ground:
    """A `base` program says how high the table is. For a `table` program it is the main plane."""
    problem = "it is not level"
    for view in views:
        frame, pose, where = view.frame, view.base_from_camera, None
        if program.frame == "base":
            heights = frame.intrinsics.rays @ pose[2, :3] * frame.depth + pose[2, 3]
            where = (frame.depth > 0) & (np.abs(heights - program.table_height) < _MOST_ERROR)
            if where.mean() < 0.05:
                problem = f"nothing flat is at the program's z = {program.table_height:.3f} m"
                continue
        try:
            table = fit_table(frame, where)
        except InputError as error:
            problem = str(error).rstrip(".")
            continue
        normal = pose[:3, :3] @ table.normal
        if normal[2] > np.cos(np.radians(4)):
            return Ground(normal, float(normal @ transformed(pose, table.point)))
    raise FindError(
        f"No camera sees the table: {problem}. Check the calibration and the program's table_z."
    )

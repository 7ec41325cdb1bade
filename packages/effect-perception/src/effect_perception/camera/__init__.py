"""Cameras, their frames and where they stand. Nothing here needs torch or OpenCV."""

from effect_perception.camera.calibration import load_calibration
from effect_perception.camera.frame import Frame, Image, Intrinsics, transformed
from effect_perception.camera.realsense import RealSense
from effect_perception.camera.table import (
    Table,
    check_calibration,
    check_calibration_without_depth,
    fit_table,
)

__all__ = [
    "Frame",
    "Image",
    "Intrinsics",
    "RealSense",
    "Table",
    "check_calibration",
    "check_calibration_without_depth",
    "fit_table",
    "load_calibration",
    "transformed",
]

"""What a person would draw on a recording's first frame."""

import numpy as np
from effect_perception.camera import transformed
from effect_perception.live import View
from pewam_control.geometry import Array

__all__ = ["box_round"]


def box_round(keypoints: Array, view: View) -> tuple[float, float, float, float]:
    lens = view.frame.intrinsics
    pixels = lens.project(transformed(np.linalg.inv(view.base_from_camera), keypoints))
    pixels = pixels.clip(0, (lens.width - 1, lens.height - 1)).round()
    (left, top), (right, bottom) = pixels.min(0).tolist(), pixels.max(0).tolist()
    return left, top, right, bottom

"""What a stereo depth camera does to a perfect rendering. It is a model, not a calibrated fit."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from effect_perception.camera.frame import Frame

__all__ = ["with_sensor_noise"]

_GRAIN, _RIPPLE = 0.001, 0.0015
"""Deviations in metres at 1 m, of each pixel and of patches 4 pixels wide."""
_COLOUR = 3
_EDGE = 0.004


def with_sensor_noise(frame: Frame, rng: np.random.Generator) -> Frame:
    """Depth noise that grows with the square of distance, in steps of 1 mm, and grain in colour.

    At an edge, 40% of pixels have no depth and 30% lie between the two surfaces. Elsewhere 1%
    have none.
    """
    depth, (height, width) = frame.depth, frame.depth.shape
    patches = rng.standard_normal((height // 4 + 1, width // 4 + 1), np.float32)
    ripple = patches.repeat(4, 0).repeat(4, 1)[:height, :width]
    error = _RIPPLE * ripple + _GRAIN * rng.standard_normal(depth.shape, np.float32)
    smeared = ndimage.uniform_filter(depth, 3)
    edge, draw = np.abs(smeared - depth) > _EDGE, rng.random(depth.shape, np.float32)
    noisy = np.where(edge & (draw < 0.3), smeared, depth) + depth**2 * error
    noisy[(edge & (draw > 0.6)) | (draw > 0.99) | (depth == 0)] = 0
    grain = rng.integers(-_COLOUR, _COLOUR + 1, frame.color.shape, np.int16)
    color = (frame.color + grain).clip(0, 255).astype(np.uint8)
    return replace(frame, color=color, depth=noisy.round(3).clip(0))

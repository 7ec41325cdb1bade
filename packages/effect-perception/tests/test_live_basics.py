"""What the live tracker stands on: the sensor's noise model, and light imports."""

import subprocess
import sys

import numpy as np
import pytest
from effect_perception.camera import Frame, Intrinsics
from effect_perception.camera.noise import with_sensor_noise

LENS = Intrinsics.from_fov(320, 240, 40)


def test_sensor_noise_grows_with_the_square_of_distance():
    for metres, deviation in ((0.7, 0.00093), (1.4, 0.00355)):
        depth = np.full((240, 320), metres, np.float32)
        frame = Frame(np.zeros((240, 320, 3), np.uint8), 0.0, depth, LENS)
        noisy = with_sensor_noise(frame, np.random.default_rng(0)).depth
        assert (noisy == 0).mean() == pytest.approx(0.01, abs=0.002)
        assert noisy[noisy > 0].std() == pytest.approx(deviation, rel=0.05)


def test_tracking_loads_no_torch_and_no_opencv():
    code = "import sys, effect_perception.live; sys.exit(bool({'torch', 'cv2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

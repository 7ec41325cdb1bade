import numpy as np
import pytest
from pewam_control import geometry as g
from scipy.spatial.transform import Rotation

ROTATIONS = Rotation.concatenate(
    [
        Rotation.random(200, random_state=0),
        Rotation.from_rotvec([[0, 0, 0], [1e-9, 0, 0], [0, 0, np.pi], [0, np.pi - 1e-7, 0]]),
    ]
)


def test_rotation_vectors_agree_with_scipy():
    matrices = ROTATIONS.as_matrix()
    np.testing.assert_allclose(g.from_rotvec(ROTATIONS.as_rotvec()), matrices, atol=1e-9)
    back = Rotation.from_rotvec(g.to_rotvec(matrices))
    np.testing.assert_allclose(back.as_matrix(), matrices, atol=1e-7)
    np.testing.assert_allclose(g.angle(matrices, np.eye(3)), ROTATIONS.magnitude(), atol=1e-6)


@pytest.mark.parametrize("b", [[0, 0, 1.0], [0, 0, -1.0], [0.6, 0, 0.8]])
def test_swing_is_the_least_turn(b):
    turn = g.swing(g.UP, np.array(b))
    np.testing.assert_allclose(turn @ g.UP, b, atol=1e-9)
    assert g.angle(turn, np.eye(3)) == pytest.approx(np.arccos(b[2]), abs=1e-5)


def test_a_box_is_recovered_from_noisy_corners():
    box = g.Box(np.array([0.4, 0.1, 0.2]), ROTATIONS[3].as_matrix(), np.array([0.1, 0.05, 0.001]))
    noisy = box.keypoints() + np.random.default_rng(0).normal(0, 0.002, (8, 3))
    found = g.Box.of(noisy)
    assert g.angle(found.rotation, box.rotation) < 0.05
    assert np.linalg.det(found.rotation) == pytest.approx(1)
    np.testing.assert_allclose(found.centre, box.centre, atol=0.002)

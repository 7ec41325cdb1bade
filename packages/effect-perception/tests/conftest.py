from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def sam():
    pytest.importorskip("transformers", reason="needs the sam2 extra")
    from effect_perception.recording import Sam

    return Sam(device="cpu")


@pytest.fixture(scope="session")
def clips():
    folder = Path(__file__).parents[4] / "shared" / "clips"
    if not folder.is_dir():
        pytest.skip("needs the real footage in ../shared/clips")
    return folder


@pytest.fixture(scope="session")
def camera_pose():
    """An optical frame that looks down at 45 degrees, from across the table."""
    forward, right = np.array([-1, 0.3, -1.0]), np.array([0.3, 1, 0])
    forward, right = forward / np.linalg.norm(forward), right / np.linalg.norm(right)
    pose = np.eye(4)
    eye = np.array([0.5, 0, 0.03]) - 0.6 * forward
    pose[:3] = np.column_stack([right, np.cross(forward, right), forward, eye])
    return pose

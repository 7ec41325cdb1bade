from dataclasses import replace

import numpy as np
import pytest
from effect_spec import templates
from pewam_control.franka.arm_model import FR3, PANDA
from pewam_control.franka.cell import Cell, CellLimits
from pewam_control.franka.dry_run import rehearse
from pewam_control.franka.robot import limits_of
from pewam_control.policies import load_policy
from pewam_control.protocols import HAND_DOWN, RobotState, SetupError

CELL = Cell("unused", np.array([0.2, -0.45, 0.005]), np.array([0.8, 0.45, 0.55]))
CUBE = templates.pick_and_place((0.45, -0.08, 0.0), (0.45, 0.06, 0.0), size=[0.04] * 3, lift=0.04)
ABOVE_IT = np.array([0.0, 0.13, -0.16, -2.54, 0.04, 2.67, 0.58])


def dry_run(cell=CELL, arm=FR3, joints=ABOVE_IT):
    live = {name: np.array(entity.keypoints) for name, entity in CUBE.entities.items()}
    start, limits = RobotState(np.zeros(3), HAND_DOWN, 0.08, joints), limits_of(cell.low, cell.high)
    return rehearse(CUBE, live, start, cell, arm, limits, load_policy("geometric"))


def test_it_goes_at_the_cells_speed():
    """The hand has over 0.3 m to go: at 0.0325 m/s and at 0.0975 m/s."""
    usual, slow = dry_run(), dry_run(replace(CELL, limits=CellLimits(speed=0.05)))
    assert usual.seconds > 0.3 / 0.0975
    assert slow.seconds > 0.3 / 0.0325 > usual.seconds
    assert usual.low[1] < -0.08 < 0.06 < usual.high[1] < 0.1


def test_it_has_the_ranges_of_the_connected_arm():
    bent_back = np.array([0.0, 0.13, -0.16, -2.54, 0.04, 3.73, 0.58])
    with pytest.raises(SetupError, match=r"simulated Panda .*joint 6 has 0.02 rad left"):
        dry_run(arm=PANDA, joints=bent_back)
    assert dry_run(arm=FR3, joints=bent_back).seconds > 0


def test_a_task_that_a_joints_limit_holds_back_is_refused():
    """The first or the third joint must turn to bring the hand across."""
    low, high = FR3.low.copy(), FR3.high.copy()
    low[[0, 2]], high[[0, 2]] = ABOVE_IT[[0, 2]] - 0.16, ABOVE_IT[[0, 2]] + 0.1
    with pytest.raises(SetupError, match="simulated FR3 it fails"):
        dry_run(arm=FR3._replace(low=low, high=high))

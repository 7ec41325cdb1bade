"""`pewam-franka`'s chores, on stand-ins for what franky-sim cannot be made to do."""

from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from pewam_control.franka import calibration
from pewam_control.franka.faults import Halt
from pewam_control.protocols import HAND_DOWN


class Gripper:
    def __init__(self, max_width, moves=True):
        self.state = SimpleNamespace(width=0.03, max_width=max_width, is_grasped=False)
        self.moves, self.commands = moves, []

    def grasp(self, *_, **__):
        self.commands.append("grasp")

    def move(self, width, speed):
        self.commands.append("move")
        self.state.width = width if self.moves else self.state.width

    def homing(self):
        self.commands.append("homing")
        self.state.width = self.state.max_width = 0.08


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Gives the cell in the working folder this gripper."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cell.toml").write_text('version = 1\n[robot]\naddress = "unused"\n')

    def with_gripper(gripper):
        library = SimpleNamespace(Gripper=lambda _: gripper, CommandException=KeyError)
        for module in ("chores", "hand"):
            monkeypatch.setattr(f"pewam_control.franka.{module}.franky", lambda: library)
        return gripper

    return with_gripper


def test_a_hand_that_is_not_homed_does_not_close_when_told_to_open(fit, chore):
    gripper = fit(Gripper(max_width=0.0))
    code, report = chore("open")
    assert (code, gripper.commands) == (2, [])
    assert "open --home" in report["error"]
    code, report = chore("open", "--home")
    assert (code, gripper.commands, report["opening_m"]) == (0, ["homing"], 0.08)


def test_a_hand_that_does_not_open_is_no_success(fit, chore):
    fit(Gripper(max_width=0.08, moves=False))
    code, report = chore("open")
    assert (code, report["opening_m"]) == (1, 0.03)


@pytest.mark.parametrize(
    ("latency", "still_for", "views"), [(0.05, 0.6, 1), (0.4, 1.0, 1), (0.4, 0.6, 0)]
)
def test_a_view_is_taken_once_the_hand_has_been_still_for_longer_than_the_latency(
    monkeypatch, latency, still_for, views
):
    readings = deque(
        SimpleNamespace(
            time=t, position=np.array([min(t + still_for, 0), 0, 0]), rotation=HAND_DOWN
        )
        for t in np.linspace(-2, 0, 400)
    )
    arm = SimpleNamespace(recent=readings, reading=readings[-1])
    feed = SimpleNamespace(error=None, frame=SimpleNamespace(time=-latency, color=None))
    halt = Halt()
    monkeypatch.setattr(calibration, "find_board", lambda _: (np.zeros((12, 3)), np.zeros((12, 2))))
    monkeypatch.setattr(calibration.time, "sleep", lambda _: halt.trip("interrupted", "one look"))
    assert len(calibration.collect_views(arm, feed, halt, 1, print)) == views

"""Each fault is injected while the arm carries a cube. The force, too, is injected."""

import json
import signal
from dataclasses import replace

import pytest
from pewam_control.episode import Episode
from pewam_control.franka.faults import REMEDIES
from pewam_control.franka.robot import connect
from pewam_control.franka.twin.fault_drill import CAUSES, FAULTS, drill_fault
from pewam_control.protocols import StopError, Target


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_the_arm_and_keeps_hold(rig, fault):
    if fault == "frozen state":
        # The state must come back within libfranka's second, or the link counts as lost.
        rig = replace(rig, cell=replace(rig.cell, limits=replace(rig.cell.limits, state_age=0.4)))
    handler = signal.getsignal(signal.SIGTERM)
    row = drill_fault(rig, fault)
    assert row["named"] == CAUSES[fault]
    # Targets go every 5 ms. One may be on its way, and one may answer a state that was unread.
    # A NaN is met on the loop's thread, so its count would be a timing. It is never sent.
    assert fault == "non-finite output" or row["late_targets"] <= 2
    assert row["at_rest"]
    assert row["keeps_hold"]
    log = json.loads((rig.folder / f"{fault}.json").read_text())
    assert (log["success"], log["holding"]) == (False, True)
    assert REMEDIES[CAUSES[fault]] in log["failure"]["message"]
    assert Episode.load(rig.folder / f"{fault}.steps.npz").engaged[-1]
    assert signal.getsignal(signal.SIGTERM) is handler


def _rise(robot, opening=0.08):
    state = robot.state()
    robot.command(Target(state.position + [0, 0, 0.005], state.rotation, opening))  # noqa: RUF005


def test_after_a_reflex_nothing_moves_until_a_person_recovers(rig, lab, control, chore):
    with connect(rig.cell) as robot:
        robot.engage()
        _rise(robot)
        rig.twin.call("inject", fault="reflex")
        with pytest.raises(StopError, match="cartesian_reflex"):
            _rise(robot)
        with pytest.raises(StopError):
            robot.engage()
        with pytest.raises(StopError):
            _rise(robot, opening=0.0)
    code, _, err = control("--yes")
    assert code == 2
    assert '("Reflex"). Clear what the arm met, then run `pewam-franka recover`' in err
    assert "pewam-franka recover" in chore("where")[1]["error"]
    assert chore("recover")[1]["errors"] == ""
    assert control("--check", "--no-dry-run")[0] == 0
    status = rig.twin.call("status")
    assert (status["motions"], status["gripper_commands"]) == (1, 0)


def test_a_hand_that_falls_silent_stops_the_arm(rig):
    with connect(rig.cell) as robot:
        robot.engage()
        rig.twin.call("inject", fault="hand lost")
        state = robot.state()
        with pytest.raises(StopError, match="gripper"):  # noqa: PT012
            for _ in range(400):
                robot.command(Target(state.position, state.rotation, 0.08))
    assert not rig.twin.call("status")["moving"]


def test_a_hand_that_does_not_let_go_is_not_carried_off(rig):
    with connect(rig.cell) as robot:
        robot.engage()
        robot.hand.want(0.0)
        robot.hand.settle()
        rig.twin.call("inject", fault="hand jammed")
        before = robot.state().position
        with pytest.raises(StopError, match="did not open"):  # noqa: PT012
            for _ in range(100):
                _rise(robot)
    assert rig.twin.call("status")["position"] == pytest.approx(before, abs=0.001)


def test_an_error_in_the_policy_stops_the_arm_and_is_logged(rig):
    from pewam_control.franka.execution import Files, execute

    class Broken:
        def plan(self, observation):
            raise KeyError("weights")

    with rig.session() as session:
        assert session.look()
        assert session.check(None)
        log = execute(session, Broken(), Files(rig.folder / "broken.json"))
        assert not rig.twin.call("status")["moving"]
    assert log["stop"]["detail"] == "KeyError('weights')"
    assert (rig.folder / "broken.json").exists()

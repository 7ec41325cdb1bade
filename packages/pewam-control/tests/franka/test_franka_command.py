import ast
import io
import json
import re
from dataclasses import replace

import effect_spec
import numpy as np
import pytest
from effect_perception.errors import InputError
from effect_spec import edits
from pewam_control.episode import Episode
from pewam_control.franka.guiding import record_guided
from pewam_control.franka.twin.practice import practice_cell
from pewam_control.geometry import norm


def _failed(report):
    return {check["name"]: check["detail"] for check in report["checks"] if not check["ok"]}


def _untouched(rig):
    status = rig.twin.call("status")
    return status["motions"] == status["gripper_commands"] == 0


def test_the_command_picks_and_places_from_the_camera(rig, lab, control, monkeypatch):
    rig.twin.call("shove", entity=1, move=[0.03, 0.01, 0])
    rig.twin.wait(0.4)
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    code, report, err = control("--episode", "run.npz", "--video", "run.mp4")
    assert (code, report["success"], report["policy"]) == (0, True, "pewam")
    assert "pinch 'cube' at (0.45" in err
    assert "dry run: succeeds" in err
    verdict = rig.judge()
    assert verdict.success
    assert report["terminal_error_m"] == pytest.approx(verdict.terminal_error_m, abs=0.005)
    went = rig.twin.call("extremes")
    assert went["speed"] <= rig.cell.limits.speed
    announced = re.search(r"hand from (\(.*\)) to (\(.*\))", err).groups()
    low, high = map(np.array, map(ast.literal_eval, announced))
    assert (low <= went["low"]).all()
    assert (high >= went["high"]).all()
    assert (high - low < np.subtract(went["high"], went["low"]) + 0.08).all()
    episode = Episode.load(lab / "run.npz")
    views = episode.views["scene"].astype(int)
    assert views.shape == (report["steps"], 240, 320, 3)
    assert np.abs(views[-1] - views[0]).mean() > 1
    assert episode.keypoints[-1, 0].mean(0) == pytest.approx([0.48, 0.07, 0.032], abs=0.01)
    assert episode.time[-1] > 0.05 * len(episode)
    assert json.loads(next(lab.glob("runs/*.json")).read_text())["success"]
    assert (lab / "run.mp4").stat().st_size > 1000


@pytest.mark.parametrize("answer", ["", "y\n"])
def test_nothing_moves_without_a_yes(rig, lab, control, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    code, report, err = control("--no-dry-run")
    assert (code, report["success"], _failed(report)) == (1, False, {})
    assert "Type yes" in err
    assert _untouched(rig)


def test_a_scene_that_changes_during_the_question_is_refused(rig, lab, control, monkeypatch):
    class Meddler:
        def readline(self):
            rig.twin.call("shove", entity=1, move=[0.04, 0, 0])
            rig.twin.wait(1.0)
            return "yes\n"

    monkeypatch.setattr("sys.stdin", Meddler())
    code, report, _ = control("--no-dry-run")
    assert (code, report["error"]) == (
        2,
        "'plate' has moved since the checks; run the command again",
    )
    assert _untouched(rig)


def test_check_registers_a_table_program_and_moves_nothing(rig, lab, control):
    moved = edits.transform(rig.twin.program, (2.0, 1.0, 0.7), 90, frame="table")
    effect_spec.save(moved, "table.json")
    code, report, _ = control("--check", "--yes", program="table.json")
    assert (code, report["checks"][-2]["name"]) == (0, "dry run")
    start = report["stages"][0].partition("(")[2].partition(")")[0].split(",")
    assert np.array(start[:2], float) == pytest.approx([0.45, -0.08], abs=0.005)
    assert _untouched(rig)


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ("other tool", "end effector", "(0.000, 0.000, 0.153) from the flange"),
        ("old server", "arm", "server version 5, built with libfranka 0.9.2"),
        ("user stop", "arm's state", "choose Execution in Desk"),
    ],
)
def test_a_robot_that_is_not_ready_is_named(rig, lab, control, fault, check, words):
    rig.twin.call("inject", fault=fault)
    code, report, _ = control("--yes")
    assert code == 2
    assert words in _failed(report)[check]
    assert _untouched(rig)


@pytest.mark.parametrize(
    ("old", "new", "check", "words"),
    [
        ("0.8, 0.45,", "0.8, 0.03,", "program", "past the workspace's margin"),
        ("0.45, 0.55]", "0.45, 0.1]", "arm's state", "Guide the hand back inside"),
        ("-0.45, 0.005]", "-0.45, -0.05]", "camera scene", "above the workspace's floor"),
        ("scene.json", "absent.json", "camera scene", "Cannot read"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(rig, lab, control, old, new, check, words):
    (lab / "cell.toml").write_text((lab / "cell.toml").read_text().replace(old, new))
    code, report, _ = control("--yes")
    assert code == 2
    assert words in _failed(report)[check]
    assert _untouched(rig)


@pytest.mark.parametrize(
    ("kernel", "allowed", "words"),
    [
        ("#1 SMP PREEMPT_DYNAMIC Debian 6.12", True, "not PREEMPT_RT"),
        ("#1 SMP PREEMPT_RT Debian 6.12", False, "rtprio 99"),
        ("#1 SMP PREEMPT_RT Debian 6.12", True, None),
    ],
)
def test_real_time_is_checked_on_connecting(rig, lab, chore, monkeypatch, kernel, allowed, words):
    def set_scheduler(*_):
        if not allowed:
            raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr("platform.version", lambda: kernel)
    monkeypatch.setattr("os.sched_setscheduler", set_scheduler)
    monkeypatch.setattr("pewam_control.franka.realtime._FLAG", lab / "absent")
    (lab / "cell.toml").write_text((lab / "cell.toml").read_text().replace("realtime = false", ""))
    code, report = chore("where")
    assert code == (2 if words else 0)
    assert words is None or words in report["error"]


def test_depth_that_is_frozen_from_the_start_fails_the_checks(rig, lab, control):
    rig.twin.wait(0.3)
    rig.cameras.depth_frozen = True
    assert "depth is frozen" in _failed(control("--yes")[1])["camera scene"]
    assert _untouched(rig)


def test_a_pinch_wider_than_the_hand_is_named(rig, lab, control):
    program = rig.twin.program
    points = ((0.45, -0.125, 0.02), (0.45, -0.035, 0.02))
    stage = replace(program.stages[0], contact=replace(program.stages[0].contact, points=points))
    effect_spec.save(replace(program, stages=(stage,)), "wide.json")
    assert "0.090 m wide" in _failed(control("--yes", program="wide.json")[1])["program"]


def test_a_failed_dry_run_moves_nothing(rig, lab, control):
    effect_spec.save(edits.shift_terminal(rig.twin.program, (0, 0, 0.1)), "air.json")
    code, report, _ = control("--yes", "--policy", "geometric", program="air.json")
    assert (code, list(_failed(report))) == (2, ["dry run"])
    assert _untouched(rig)


def test_a_model_that_needs_a_wrist_camera_fails_the_checks(rig):
    class Sighted:
        def connect(self, program, robot):
            robot.cameras(32)

    with rig.session() as session:
        assert session.look()
        assert not session.check(Sighted())
    assert "add [cameras.wrist]" in session.checks[-2].detail


def test_a_missing_entity_or_camera_is_named(rig, lab, control, monkeypatch):
    rig.twin.call("remove", entity=1)
    rig.twin.wait(0.3)
    assert "plate" in _failed(control("--yes")[1])["entities"]

    def absent(entry):
        raise InputError("No RealSense camera is connected")

    monkeypatch.setattr("pewam_control.franka.feed.open_realsense", absent)
    assert _failed(control("--yes")[1]) == {"camera scene": "No RealSense camera is connected"}
    assert _untouched(rig)


def test_a_guided_demonstration_is_recorded_and_a_full_hand_is_not_emptied(
    rig, lab, control, chore
):
    from pewam_control.sim.arm import load_arm

    with rig.session() as session:
        assert session.look()
        robot = session.robot
        start, at_cube = robot.state(), np.array([0.45, -0.08, 0.02])

        def person():
            joints = start.joints
            for place in np.linspace(start.position, at_cube, 20):
                for _ in range(3):
                    joints = load_arm("sim").step(joints, place, start.rotation)
                rig.twin.call("guide", joints=joints)
                yield None
            rig.twin.wait(0.4)
            yield ""
            while robot.hand.busy:
                yield None
            yield from (None, "q")

        episode = record_guided(session, person().__next__)
    assert episode.position[-1] == pytest.approx(at_cube, abs=0.005)
    assert episode.action[:, :3].sum(0) == pytest.approx(at_cube - start.position, abs=0.005)
    assert (episode.action[0, 6], episode.action[-1, 6]) == (-1, 1)
    assert episode.opening[-1] == pytest.approx(0.04, abs=0.002)
    assert norm(episode.keypoints[:, 0].mean(1) - at_cube).max() < 0.01
    assert len(episode.views["scene"]) == len(episode)
    assert rig.twin.call("status")["motions"] == 0

    assert "holds something 40 mm wide" in _failed(control("--yes")[1])["hand"]
    code, report = chore("open")
    assert (code, report["holding"]) == (0, False)
    assert report["opening_m"] > 0.075


def test_the_guide_command_writes_an_episode(rig, lab, chore, monkeypatch):
    monkeypatch.setattr("pewam_control.franka.chores._typed", iter([None] * 3 + ["q"]).__next__)
    code, report = chore("guide", "--program", "cube.json", "--episode", "demo.npz")
    assert (code, report["steps"], len(Episode.load("demo.npz").views["scene"])) == (0, 3, 3)


def test_the_arm_and_the_hand_are_reported_apart(rig, lab, control, monkeypatch):
    def absent(entry):
        raise InputError("No RealSense camera is connected")

    monkeypatch.setattr("pewam_control.franka.feed.open_realsense", absent)
    with practice_cell(camera=False) as alone:
        cell = (lab / "cell.toml").read_text().replace(rig.cell.address, alone.cell.address)
        (lab / "cell.toml").write_text(cell)
        alone.twin.call("inject", fault="no hand")
        failed = _failed(control("--yes")[1])
        assert "arm" not in failed
        assert "the hand is unplugged" in failed["hand"]
        alone.twin.close()
        assert "FCI is activated in Desk" in _failed(control("--yes")[1])["arm"]

import re

import numpy as np
import pytest
from pewam_control.bundled import example_path
from pewam_control.cli import main
from pewam_control.episode import Episode
from pewam_control.franka.cell import TEMPLATE, CellLimits, load_cell
from pewam_control.protocols import SetupError

GOOD = """version = 1
[robot]
address = "127.0.0.1"
[workspace]
low = [0.3, -0.3, 0]
high = [0.7, 0.3, 0.5]
[cameras.scene]
calibration = "sub/scene.json"
[limits]
speed = 0.1
"""


@pytest.mark.parametrize("data", [GOOD.encode(), GOOD.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_cell_is_read_with_paths_beside_it(tmp_path, data):
    (tmp_path / "cell.toml").write_bytes(data)
    cell = load_cell(tmp_path / "cell.toml")
    assert (cell.address, cell.realtime, cell.limits) == ("127.0.0.1", True, CellLimits(speed=0.1))
    assert cell.cameras["scene"].calibration == tmp_path / "sub" / "scene.json"
    assert cell.outside(np.array([[0.5, 0, 0.1], [0.8, 0, 0.1]])) == pytest.approx([-0.1, 0.1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('address = "127.0.0.1"', "", "robot.address is missing, and has no default"),
        ('"127.0.0.1"', '" "', "robot.address is ' '"),
        ('"127.0.0.1"', "127.0.0.1", "not valid TOML"),
        ("low = [0.3, -0.3, 0]\nhigh = [0.7, 0.3, 0.5]", "", "no default workspace"),
        ("[0.7, 0.3, 0.5]", "[700, 300, 500]", "workspace.high is 700.*metres"),
        ("[0.7, 0.3, 0.5]", "[0.7, -0.4, 0.5]", "above low on every axis"),
        ("speed = 0.1", "sped = 0.1", "no setting 'sped'"),
        ("[limits]", "[limit]", "no setting 'limit'"),
        ("speed = 0.1", "speed = nan", "limits.speed is nan"),
        ("speed = 0.1", "speed = 2", "0.05 to 0.5"),
        ("speed = 0.1", "track_age = true", "limits.track_age is True"),
        ("speed = 0.1", 'speed = "0.1"', "must be a number"),
        ("version = 1", "", "version is missing"),
        ("version = 1", "version = 2", "version is 2"),
        ("[limits]", "[cameras.wrist]\n[limits]", "a serial of its own"),
        ("[limits]", "latency = 0.5\n[limits]", "latency must be under limits.track_age"),
        ("[workspace]", 'realtime = "false"\n[workspace]', "true or false"),
        ("sub/scene.json", "~no-such-user/scene.json", "home directory"),
        ("[limits]", "#" * 70_000, "at most 64 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_cell_is_refused_by_name(tmp_path, old, new, message):
    (tmp_path / "cell.toml").write_text(GOOD.replace(old, new))
    with pytest.raises(SetupError, match=message):
        load_cell(tmp_path / "cell.toml")


def test_the_template_names_no_robot_and_shows_the_true_defaults(tmp_path):
    (path := tmp_path / "cell.toml").write_text(TEMPLATE)
    with pytest.raises(SetupError, match="address is missing"):
        load_cell(path)
    shown = re.findall(r"^# (\w+) = ([\d.]+) ", TEMPLATE.partition("[limits]")[2], re.MULTILINE)
    assert {name: float(value) for name, value in shown} == vars(CellLimits())


def test_with_no_cell_the_command_prints_the_template(tmp_path, monkeypatch, control):
    monkeypatch.chdir(tmp_path)
    code, report, err = control("--yes", program=example_path("cup"))
    assert (code, report["success"]) == (2, False)
    assert TEMPLATE in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words", [["--robot", "franka", "--push", "0.05"], ["--yes"], ["--cell", "cell.toml"]]
)
def test_options_of_the_other_kind_of_robot_are_refused(capsys, words):
    assert main(["--example", "cup", *words]) == 2
    assert "means nothing with --robot" in capsys.readouterr().err


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A cell's files, with nothing to connect to."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pewam_control.franka.chores.franky", lambda: None)
    monkeypatch.setattr("pewam_control.franka.arm.Arm.__init__", lambda *_: pytest.fail("it ran"))
    (tmp_path / "cell.toml").write_text(GOOD.replace("sub/", ""))
    for name in ("cube.json", "scene.json", "demo.npz"):
        (tmp_path / name).write_bytes(example_path("cup").read_bytes())


@pytest.mark.parametrize("name", ["cube.json", "./scene.json"])
def test_the_log_never_replaces_the_program_or_a_calibration(desk, control, name):
    code, report, _ = control("--log", name, "--policy", "geometric")
    assert code == 2
    assert "also an input" in report["error"]


@pytest.mark.parametrize(
    "words",
    [
        "--robot franka --episode demo.npz",
        "--robot franka --video demo.mp4",
        "--robot franka --log old.json",
        "--robot franka --log demo.json",
        "--episode demo.npz",
        "--video demo.mp4",
    ],
)
def test_a_run_replaces_no_recording(desk, tmp_path, capsys, words):
    for name in ("demo.mp4", "old.json", "demo.steps.npz"):
        (tmp_path / name).write_text("kept")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["--program", "cube.json", "--policy", "geometric", *words.split()]) == 2
    assert "exists; pass --replace" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_run_replaces_a_recording_when_told_to(desk):
    words = "--program cube.json --policy geometric --max-steps 3 --episode demo.npz --replace"
    assert main(words.split()) == 1
    assert len(Episode.load("demo.npz")) == 3


@pytest.mark.parametrize(("asked", "applied"), [(5, 30), (20, 30), (45, 45)])
def test_the_grip_force_is_what_the_hand_will_apply(tmp_path, asked, applied):
    (tmp_path / "cell.toml").write_text(f"{GOOD}grip_force = {asked}\n")
    assert load_cell(tmp_path / "cell.toml").limits.grip_force == applied


def test_a_guided_demonstration_is_not_overwritten(desk, chore):
    pytest.importorskip("effect_perception", reason="needs the franka extra")
    code, report = chore("guide", "--program", "cube.json", "--episode", "demo.npz")
    assert (code, report["error"]) == (2, "demo.npz exists; pass --replace to overwrite it")

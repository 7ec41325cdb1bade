import ctypes.util
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import av
import effect_spec
import numpy as np
import pytest
from effect_spec import edits, templates
from pewam_control.cli import main
from pewam_control.percentiles import median_and_p99
from pewam_control.video import write_video

CUP = str(Path(__file__).parents[3] / "examples" / "cup.json")
GEOMETRIC = ["--policy", "geometric", "--program"]


def report(capsys, *words):
    code = main([*map(str, words), "--json"])
    return code, json.loads(capsys.readouterr().out)


def python(code, **env):
    inherited = {
        k: v
        for k, v in os.environ.items()
        if k not in ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY")
    }
    return subprocess.run(
        [sys.executable, "-c", code], env=inherited | env, capture_output=True, text=True
    )


def command(*words, **env):
    return python(f"import pewam_control.cli as c; exit(c.main({[*map(str, words)]!r}))", **env)


def test_a_run_reports_its_result(capsys):
    code, result = report(capsys, *GEOMETRIC, CUP, "--jitter", 0.05, "--push", 0.04)
    assert (code, result["success"], result["policy"]) == (0, True, "geometric")
    assert result["terminal_error_m"] < 0.003
    assert result["pushed_m"] == pytest.approx(0.04, abs=0.002)
    assert 0 < np.linalg.norm(result["offsets_m"]["cup"]) <= 0.05
    assert list(result["replan_ms"]) == ["median", "p99"]


def test_a_report_gives_the_median_and_the_99th_percentile():
    assert median_and_p99([1000, *range(100)]) == {"median": 50, "p99": 99}
    assert median_and_p99([]) == {"median": None, "p99": None}


def test_a_failed_run_says_why_and_where(capsys):
    assert main([*GEOMETRIC, CUP, "--max-steps", "10"]) == 1
    assert capsys.readouterr().out.startswith("failed (out of time): stage 0")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--jitter", "8"], "jitter is 8.0"),
        (["--push", "nan"], "push is nan"),
        (["--push", "5cm"], "invalid float value"),
        (["--seed", "-1"], "--seed: '-1' is not a whole number"),
        (["--max-steps", "0"], "--max-steps: '0' is not a whole number"),
        (["--robot", "frank"], "--robot franka"),
        (["--robot", "missing.xml"], "no MJCF file"),
        (["--video", "run.avi"], ".mp4 or .gif"),
        (["--video", "no/such/folder.mp4"], "folder that exists"),
        (["--episode", "run.json"], ".npz"),
        (["--check", "--video", "run.mp4"], "no run to record"),
        (["--program", "missing.json"], "cannot read"),
        (["--policy", "pewam", "--model", CUP], "not an ONNX model"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(capsys, words, message):
    code, result = report(capsys, *GEOMETRIC, CUP, *words)
    assert (code, result["success"]) == (2, False)
    assert message in result["error"]


def test_an_interrupted_run_still_gives_one_object(capsys, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(effect_spec, "load", interrupt)
    assert report(capsys, *GEOMETRIC, CUP) == (1, {"success": False, "error": "interrupted"})


def test_check_finds_what_is_out_of_reach_or_too_wide(capsys, tmp_path):
    assert report(capsys, *GEOMETRIC, CUP, "--check")[1]["problems"] == []
    path = tmp_path / "program.json"
    effect_spec.save(edits.shift_terminal(effect_spec.load(CUP), (0.5, 0, 0)), path)
    code, result = report(capsys, *GEOMETRIC, path, "--check")
    assert (code, result["problems"][0]["kind"]) == (1, "out of reach")
    wide = effect_spec.to_dict(templates.pick_and_place((0.5, 0, 0), (0.5, 0.2, 0)))
    wide["stages"][0]["contact"]["points"] = [[0.5, -0.05, 0.02], [0.5, 0.05, 0.02]]
    path.write_text(json.dumps(wide))
    for words in (["--check"], ["--episode", tmp_path / "empty.npz"]):
        assert main([*GEOMETRIC, str(path), *map(str, words)]) == 1
        assert "wider than the gripper" in capsys.readouterr().out


def test_help_and_a_plain_run_import_nothing_that_they_do_not_need():
    heavy = "print(*{'numpy', 'mujoco', 'torch', 'av'} & {*sys.modules}, sep='\\n')"
    start = "import sys, pewam_control.cli as c"
    assert python(f"{start}; {heavy}").stdout.split() == []
    ran = python(f"{start}; c.main({[*GEOMETRIC, CUP, '--json']!r}); {heavy}").stdout
    assert sorted(ran.splitlines()[1:]) == ["mujoco", "numpy"]


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")
@pytest.mark.parametrize("name", ["run.mp4", "run.gif"])
def test_a_video_shows_motion_and_the_program(tmp_path, name):
    done = command(*GEOMETRIC, CUP, "--max-steps", 6, "--video", tmp_path / name)
    assert (done.returncode, done.stderr) == (1, "")
    with av.open(str(tmp_path / name)) as container:
        frames = [f.to_ndarray(format="rgb24").astype(int) for f in container.decode(video=0)]
    assert len(frames) >= 7
    assert (np.abs(frames[0] - frames[6]).max(-1) > 40).sum() > 1000
    red, green, blue = np.moveaxis(frames[0], -1, 0)
    assert ((red > 200) & (blue < 70)).sum() > 100
    assert (green > red + 70).sum() > 100


def test_a_camera_with_odd_sizes_still_gives_an_mp4(tmp_path):
    write_video(tmp_path / "run.mp4", [np.full((33, 65, 3), 200, np.uint8)] * 2)
    with av.open(str(tmp_path / "run.mp4")) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    np.testing.assert_allclose(frames, np.full((2, 32, 64, 3), 200), atol=3)


@pytest.mark.parametrize("backend", ["disable", "nonsense"])
def test_a_video_without_opengl_names_the_library(tmp_path, backend):
    done = command(*GEOMETRIC, CUP, "--video", tmp_path / "run.mp4", MUJOCO_GL=backend)
    assert done.returncode == 2
    assert "libosmesa6" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")
@pytest.mark.skipif(not find_spec("triton"), reason="needs torch's triton")
@pytest.mark.parametrize("env", [{}, {"MUJOCO_GL": "osmesa"}])
def test_torchs_compiler_loads_after_drawing(env):
    code = (
        "import mujoco, effect_spec; from pewam_control.sim import Simulation; "
        f"views = Simulation(effect_spec.load({CUP!r})).cameras(16); before = views(); "
        "import triton; print((views() == before).all())"
    )
    assert python(code, **env).stdout == "True\n"

"""Real franky against franky-sim, in a network namespace that has loopback alone."""

import json
from contextlib import ExitStack

import pytest
from pewam_control.protocols import SetupError


@pytest.fixture(scope="module")
def _practice_cell(request):
    """A module that sets `RENDERED = False` is spared the drawing."""
    camera = getattr(request.module, "RENDERED", True)
    for module in ("franky", "franky_sim"):
        pytest.importorskip(module, reason="needs the franka-sim extra, on Linux x86-64")
    from pewam_control.franka.twin.practice import practice_cell

    with ExitStack() as stack:
        try:
            rig = stack.enter_context(practice_cell(camera=camera, real_time=False))
        except SetupError as error:
            if "namespace" not in str(error) and "OpenGL" not in str(error):
                raise
            pytest.skip(str(error))
        yield rig


@pytest.fixture
def rig(_practice_cell):
    """The hand is open, 10 cm above a cube that is to go onto a plate."""
    _practice_cell.reset()
    return _practice_cell


@pytest.fixture
def lab(rig, tmp_path, monkeypatch):
    """A working folder with cell.toml and cube.json, whose RealSense is the rendered camera."""
    import effect_spec
    from pewam_control.franka.cell import CameraEntry

    cell = rig.cell
    (tmp_path / "cell.toml").write_text(
        f'version = 1\n[robot]\naddress = "{cell.address}"\nrealtime = false\n'
        f"[workspace]\nlow = {cell.low.tolist()}\nhigh = {cell.high.tolist()}\n"
        f"[limits]\nstate_age = {cell.limits.state_age}\n"
        '[cameras.scene]\ncalibration = "scene.json"\n'
    )
    (tmp_path / "scene.json").write_text(cell.cameras["scene"].calibration.read_text())
    effect_spec.save(rig.twin.program, tmp_path / "cube.json")
    camera = rig.cameras.open(CameraEntry(serial="scene"))
    monkeypatch.setattr("pewam_control.franka.feed.open_realsense", lambda entry: camera)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def control(capsys):
    """`pewam-control --robot franka`, giving its exit code, its report and its standard error."""
    from pewam_control.cli import main

    def run(*words, program="cube.json"):
        code = main(["--robot", "franka", "--program", str(program), "--json", *words])
        out, err = capsys.readouterr()
        return code, json.loads(out), err

    return run


@pytest.fixture
def chore(capsys):
    """`pewam-franka`, giving its exit code and its report."""
    from pewam_control.franka.cli import main

    def run(*words):
        code = main([*words, "--json"])
        return code, json.loads(capsys.readouterr().out)

    return run

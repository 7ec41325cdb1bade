"""Where franky and librealsense need care, with no arm."""

import shlex
import socket
import struct
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from effect_perception.errors import InputError
from pewam_control.franka import recovery
from pewam_control.franka.camera_process import CameraProcess
from pewam_control.franka.library import INSTALL_BUILD
from pewam_control.protocols import SetupError


def test_a_realsense_is_read_in_another_process_until_its_depth_stalls(monkeypatch):
    rs = pytest.importorskip("pyrealsense2", reason="needs the franka extra", exc_type=ImportError)
    monkeypatch.setattr(rs, "align", lambda *_: pytest.fail("it holds the arm's thread up"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    with pytest.raises(SetupError, match=r"No RealSense camera 9 is connected.*123"):
        CameraProcess("9", "software_camera")
    with closing(CameraProcess("123", "software_camera")) as camera:
        frames = []
        with pytest.raises(InputError, match="depth is frozen"):  # noqa: PT012
            for _ in range(10):
                frames.append(camera.read())
    # Thirty were dropped while its exposure settled. Depth may have been on its way for more.
    assert 3 <= len(frames) <= 5
    assert (frames[0].color[24, 32].tolist(), frames[0].intrinsics.fx) == ([9, 9, 9], 90)
    assert frames[0].depth[24, 32] == pytest.approx(0.75)


@pytest.mark.parametrize(("version", "command"), [(5, 12), (6, 10), (10, 10)])
def test_recovery_speaks_the_robots_own_version(monkeypatch, version, command):
    """The numbers are those of AutomaticErrorRecovery in libfranka's `service_types.h`."""
    heard = []

    def robot(server):
        while not heard:
            with server.accept()[0] as link:
                asked = struct.unpack("<IIIHH", link.recv(16))[3]
                link.sendall(struct.pack("<IIIBH", 0, 0, 15, asked != version, version))
                if asked == version:
                    heard.append(struct.unpack("<III", link.recv(12)))
                    link.sendall(struct.pack("<IIIB", *heard[0][:2], 13, 0))

    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setattr(recovery, "_PORT", server.getsockname()[1])
        threading.Thread(target=robot, args=(server,), daemon=True).start()
        recovery.recover("127.0.0.1")
    assert [(kind, size) for kind, _, size in heard] == [(command, 12)]


def _wheel(folder, version):
    folder.mkdir(parents=True)
    path, info = folder / f"franky_control-{version}-py3-none-any.whl", f"franky_control-{version}"
    with zipfile.ZipFile(path, "w") as wheel:
        about = f"Metadata-Version: 2.1\nName: franky-control\nVersion: {version}\n"
        wheel.writestr(f"{info}.dist-info/METADATA", about)
        wheel.writestr(f"{info}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}.dist-info/RECORD", "")
    (folder / "index.html").write_text(f'<a href="{path.name}">{path.name}</a>')
    return path


def test_the_command_for_another_build_replaces_the_default_one(tmp_path):
    def uv(*words):
        quiet = ["--offline", "--no-cache", "--no-config"]
        command = ["uv", *map(str, words), *quiet]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)

    uv("venv", "--python", sys.executable)
    there = "--python", tmp_path / ".venv"
    uv("pip", "install", _wheel(tmp_path / "default", "2.0.0"), *there)
    _wheel(tmp_path / "index" / "franky-control", "2.0.0+libfranka.0.9.2")
    uv(*shlex.split(INSTALL_BUILD.replace("INDEX", (tmp_path / "index").as_uri()))[1:], *there)
    assert "2.0.0+libfranka.0.9.2" in uv("pip", "list", *there).stdout
    assert INSTALL_BUILD in (Path(__file__).parents[4] / "docs" / "franka.md").read_text("utf-8")

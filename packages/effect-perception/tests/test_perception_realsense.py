"""The real pyrealsense2, on what its software device writes and streams."""

import gc
import json
import shutil
import time
from contextlib import closing

import numpy as np
import pytest
from effect_perception.camera import RealSense
from effect_perception.camera.realsense import LOCAL_ONLY
from effect_perception.cli import main
from effect_perception.errors import InputError
from effect_perception.sources import open_recording

rs = pytest.importorskip(
    "pyrealsense2", reason="needs the realsense extra and libusb-1.0-0", exc_type=ImportError
)
WIDTH, HEIGHT = 64, 48


class SoftwareCamera:
    """Frame i is red i, at 0.5 m + i mm with a near patch. Depth is 2 cm left of colour."""

    def __init__(self, unit=0.0001, order="rgb8"):
        self.device, self.unit, self.order, self.kept = rs.software_device(), unit, order, []
        self.device.register_info(rs.camera_info.serial_number, "123")
        self.sensors, self.profiles = [], []
        kinds = (rs.stream.depth, "z16", 2), (rs.stream.color, order, 3)
        for uid, (kind, encoding, size) in enumerate(kinds):
            lens, stream = rs.intrinsics(), rs.video_stream()
            lens.width, lens.height, lens.ppx, lens.ppy = WIDTH, HEIGHT, 31.5, 23.5
            lens.fx = lens.fy = 100 + 10 * uid
            stream.type, stream.fmt, stream.bpp = kind, getattr(rs.format, encoding), size
            stream.width, stream.height, stream.fps = WIDTH, HEIGHT, 30
            stream.index, stream.uid, stream.intrinsics = 0, uid, lens
            self.sensors.append(self.device.add_sensor(kind.name))
            self.profiles.append(self.sensors[-1].add_video_stream(stream, True))
        self.sensors[0].add_read_only_option(rs.option.depth_units, unit)
        offset = rs.extrinsics()
        offset.rotation, offset.translation = np.eye(3).ravel().tolist(), [-0.02, 0, 0]
        self.profiles[0].register_extrinsics_to(self.profiles[1], offset)

    def send(self, index, with_depth=True):
        depth = np.full((HEIGHT, WIDTH), round((0.5 + index % 200 / 1000) / self.unit), np.uint16)
        depth[20:28, 28:36] = round(0.25 / self.unit)
        color = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        color[..., self.order.index("r")] = index % 200
        for sensor, profile, pixels in zip(
            self.sensors, self.profiles, (depth, color), strict=True
        ):
            if with_depth or pixels is color:
                frame = rs.software_video_frame()
                frame.pixels, frame.stride, frame.bpp = pixels, pixels.strides[0], pixels.strides[1]
                frame.timestamp, frame.frame_number = index * 1000 / 30 + pixels.ndim, index
                frame.domain = rs.timestamp_domain.hardware_clock
                frame.profile, frame.depth_units = profile.as_video_stream_profile(), self.unit
                self.kept.append(pixels)
                sensor.on_video_frame(frame)


def write(path, count, no_depth=(), period=0.005, **options):
    camera = SoftwareCamera(**options)
    recorder = rs.recorder(str(path), camera.device)
    for sensor, profile in zip(camera.sensors, camera.profiles, strict=True):
        sensor.open(profile)
        sensor.start(lambda _: None)
    for index in range(count):
        camera.send(index, index not in no_depth)
        time.sleep(period)
    for sensor in camera.sensors:
        sensor.stop()
        sensor.close()
    del recorder
    gc.collect()
    return path


@pytest.fixture(scope="module")
def db3(tmp_path_factory):
    return write(tmp_path_factory.mktemp("realsense") / "demo.db3", 70)


def numbers(frames):
    return [(int(f.color[0, 0, 0]), round((f.depth[8, 20] - 0.5) * 1000)) for f in frames]


@pytest.mark.parametrize("pause", [0, 0.01])
def test_every_frame_comes_once_with_its_own_depth_however_slow_the_reader(db3, pause):
    frames = [time.sleep(pause) or frame for frame in open_recording(db3)]
    assert numbers(frames) == [(i, i) for i in range(70)]
    np.testing.assert_allclose(np.diff([frame.time for frame in frames]), 1 / 30, atol=1e-4)


def test_depth_is_aligned_to_colour(db3):
    with closing(iter(open_recording(db3))) as frames:
        frame = next(frames)
    assert frame.intrinsics.fx == 110
    middle = frame.points(np.abs(frame.depth - 0.25) < 0.01).mean(0)
    np.testing.assert_allclose(middle, [-0.02, 0, 0.25], atol=0.002)


def test_a_colour_frame_without_depth_is_left_out(tmp_path):
    path = write(tmp_path / "gaps.db3", 12, no_depth=(0, 5, 6), unit=0.001, order="bgr8")
    assert numbers(open_recording(path)) == [(i, i) for i in range(12) if i not in (0, 5, 6)]


@pytest.mark.parametrize("name", ["cut.db3", "cut.bag"])
def test_a_truncated_file_is_named(tmp_path, db3, name):
    (tmp_path / name).write_bytes(db3.read_bytes()[:3000])
    with pytest.raises(InputError, match="Cannot read"):
        list(open_recording(tmp_path / name))


@pytest.fixture(scope="module")
def paced(tmp_path_factory):
    return write(tmp_path_factory.mktemp("realsense") / "paced.db3", 45, period=1 / 30)


@pytest.fixture
def plugged_in(monkeypatch, paced):
    """A recording that plays in real time is the only camera."""
    context = rs.context(LOCAL_ONLY)
    device = context.load_device(str(paced))
    monkeypatch.setattr(rs, "context", lambda *_: context)
    monkeypatch.setattr("effect_perception.cli.record._WARM_UP_S", 0.1)
    return device


@pytest.mark.usefixtures("plugged_in")
def test_a_live_camera_is_chosen_by_serial():
    with pytest.raises(InputError, match=r"9 is connected.*123"):
        RealSense("9")
    with RealSense("123", size=(WIDTH, HEIGHT)) as camera:
        frame = camera.read()
    assert frame.depth.min(where=frame.depth > 0, initial=1) == pytest.approx(0.25)


@pytest.mark.usefixtures("plugged_in")
def test_record_keeps_a_whole_file_and_replaces_none(tmp_path, capsys, monkeypatch, paced):
    # The library cannot record from a playback device, so its recorder is stood in for.
    monkeypatch.setattr(rs.config, "enable_record_to_file", lambda _, to: shutil.copy(paced, to))
    monkeypatch.setattr(RealSense, "set_recording", lambda *_: None)
    words = ["record", "-o", str(out := tmp_path / "new.db3"), "--seconds", "0.5", "--json"]
    words += ["--size", str(WIDTH), str(HEIGHT), "--serial", "123"]
    assert main(words) == 0
    assert json.loads(capsys.readouterr().out)["frames"] > 0
    assert out.read_bytes() == paced.read_bytes()
    assert main(words) == 2
    assert "--force" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["new.db3"]

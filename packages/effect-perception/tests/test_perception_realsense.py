"""The real pyrealsense2, on what its software device writes and streams."""

import gc
import json
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from effect_perception.camera import Intrinsics, RealSense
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


def write(path, frames, no_depth=(), **options):
    camera = SoftwareCamera(**options)
    recorder = rs.recorder(str(path), camera.device)
    for sensor, profile in zip(camera.sensors, camera.profiles, strict=True):
        sensor.open(profile)
        sensor.start(lambda _: None)
    for index in range(frames):
        camera.send(index, index not in no_depth)
        time.sleep(0.005)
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


def test_a_bag_is_read_like_a_db3():
    """This is `write(path, 10)` under pyrealsense2 2.56.5. Later versions write only `.db3`."""
    frames = open_recording(Path(__file__).parent / "data" / "software-camera.bag")
    assert numbers(frames) == [(i, i) for i in range(10)]


@pytest.fixture
def plugged_in(monkeypatch):
    """A software camera is the only one. It sends a frame whenever one is awaited."""
    camera, context, read, indices = (
        SoftwareCamera(),
        rs.context(LOCAL_ONLY),
        RealSense.read,
        count(),
    )
    # A context forgets a software device unless the notice of its arrival is kept.
    context.set_devices_changed_callback(lambda event: camera.kept.append(event.get_new_devices()))
    camera.device.add_to(context)
    camera.unplugged_at = np.inf

    def send_and_read(self):
        time.sleep(1 / 30)
        if (index := next(indices)) < camera.unplugged_at:
            camera.send(index)
        return read(self, 5.0 if index < camera.unplugged_at else 0.1)

    monkeypatch.setattr(rs, "context", lambda *_: context)
    monkeypatch.setattr(RealSense, "read", send_and_read)
    monkeypatch.setattr("effect_perception.cli.record._WARM_UP_S", 0)
    return camera


@pytest.mark.usefixtures("plugged_in")
def test_a_live_camera_is_chosen_by_serial():
    with pytest.raises(InputError, match=r"9 is connected.*123"):
        RealSense("9")
    with RealSense("123", size=(WIDTH, HEIGHT)) as camera:
        frame = camera.read()
    assert frame.depth.min(where=frame.depth > 0, initial=1) == pytest.approx(0.25)


def test_a_stalled_depth_stream_does_not_pass_as_live(plugged_in, monkeypatch):
    send, wait, indices = plugged_in.send, rs.pipeline.wait_for_frames, count(100)

    def colour_alone(pipeline, timeout_ms):
        send(next(indices), with_depth=False)
        return wait(pipeline, timeout_ms)

    with RealSense("123", size=(WIDTH, HEIGHT)) as camera:
        camera.read()
        monkeypatch.undo()
        monkeypatch.setattr(rs.pipeline, "wait_for_frames", colour_alone)
        with pytest.raises(InputError, match="depth is frozen"):
            camera.read(1.0)


def recorded(path, monkeypatch):
    monkeypatch.undo()
    return numbers(open_recording(path))


def record(out, seconds):
    return main(f"record -o {out} --seconds {seconds} --json --size {WIDTH} {HEIGHT}".split())


@pytest.mark.usefixtures("plugged_in")
def test_record_writes_every_frame_after_the_warm_up_and_replaces_none(
    tmp_path, capsys, monkeypatch
):
    assert record(out := tmp_path / "new.db3", 0.5) == 0
    frames = json.loads(capsys.readouterr().out)["frames"]
    assert recorded(out, monkeypatch) == [(i, i) for i in range(2, frames + 3)]
    assert record(out, 0.5) == 2
    assert "--force" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["new.db3"]


@pytest.mark.parametrize("trouble", [RuntimeError, KeyboardInterrupt])
def test_what_came_before_a_pulled_cable_is_kept(tmp_path, plugged_in, monkeypatch, trouble):
    plugged_in.unplugged_at, stop = 8, rs.pipeline.stop

    def failing_stop(pipeline):
        stop(pipeline)
        raise trouble

    monkeypatch.setattr(rs.pipeline, "stop", failing_stop)
    assert record(out := tmp_path / "cut.db3", 60) == 1
    assert recorded(out, monkeypatch) == [(i, i) for i in range(2, 8)]


@pytest.mark.parametrize("model", ["brown_conrady", "inverse_brown_conrady"])
def test_a_lens_bends_rays_as_the_library_has_it(model):
    lens, bend = rs.intrinsics(), [-0.055, 0.064, 0.0005, -0.0007, -0.02]
    lens.fx, lens.fy, lens.ppx, lens.ppy, lens.coeffs = 385, 385, 320, 240, bend
    lens.model = getattr(rs.distortion, model)
    ours = Intrinsics(640, 480, 385, 385, 320, 240, tuple(bend)).deproject(np.array([20, 30]))
    np.testing.assert_allclose(ours, rs.rs2_deproject_pixel_to_point(lens, [20, 30], 1), atol=2e-4)

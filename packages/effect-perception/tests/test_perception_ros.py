"""On bags that rosbags writes."""

import json
from dataclasses import fields

import numpy as np
import pytest
from effect_perception.camera import Frame, Intrinsics
from effect_perception.errors import InputError
from effect_perception.sources import open_recording
from scipy.spatial.transform import Rotation

cv2 = pytest.importorskip("cv2", reason="needs the video extra")
rosbag1, rosbag2, typesys = (
    pytest.importorskip(f"rosbags.{name}", reason="needs the video extra")
    for name in ("rosbag1", "rosbag2", "typesys")
)
LENS, WIDE = Intrinsics(64, 48, 90, 90, 31.5, 23.5), Intrinsics(64, 48, 60, 60, 31.5, 23.5)
COLOR, ALIGNED = "/cam/color/image_raw", "/cam/aligned_depth_to_color/image_raw"
RAW = "/cam/depth/image_rect_raw"


class Tape:
    """Frame i is red 10 i, at 0.5 m + i cm. Its depth is stamped 5 ms later, and arrives late."""

    def __init__(self, path, kind="db3"):
        self.path, self.kind, self.sent = path / ("a.bag" if kind == "bag" else "a"), kind, []
        self.types = typesys.get_typestore(
            typesys.Stores["ROS1_NOETIC" if kind == "bag" else "LATEST"]
        )

    def make(self, name, **given):
        kind, given = self.types.types[name.replace("/", "/msg/")], given | {"seq": 0}
        given |= {key.upper(): value for key, value in given.items()}
        return kind(**{f.name: given[f.name] for f in fields(kind) if f.name in given})

    def header(self, frame, ms=0):
        stamp = self.make("builtin_interfaces/Time", sec=1700000000, nanosec=ms * 10**6)
        return self.make("std_msgs/Header", stamp=stamp, frame_id=frame)

    def images(self, topic, frame, encoding, pixels, lag=0, skip=()):
        for i in (i for i in range(6) if i not in skip):
            header, data = self.header(frame, 50 * i + lag), pixels(i)
            if "compressed" in topic:
                message = self.make(
                    "sensor_msgs/CompressedImage", header=header, format=encoding, data=data
                )
            else:
                rows = np.pad(data.view(np.uint8).reshape(48, -1), ((0, 0), (0, 4)))
                layout = {"height": 48, "width": 64, "step": rows.shape[1], "is_bigendian": 0}
                message = self.make(
                    "sensor_msgs/Image",
                    header=header,
                    encoding=encoding,
                    data=rows.ravel(),
                    **layout,
                )
            self.sent.append((50 * i + 30 * lag, topic, message))
        return self

    def info(self, topic, lens=LENS):
        k = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
        roi = self.make(
            "sensor_msgs/RegionOfInterest",
            x_offset=0,
            y_offset=0,
            height=0,
            width=0,
            do_rectify=False,
        )
        matrices = {
            "d": np.zeros(5),
            "k": k.ravel(),
            "r": np.eye(3).ravel(),
            "p": (k @ np.eye(3, 4)).ravel(),
        }
        rest = {
            "height": 48,
            "width": 64,
            "binning_x": 0,
            "binning_y": 0,
            "distortion_model": "plumb_bob",
        }
        message = self.make(
            "sensor_msgs/CameraInfo", header=self.header(""), roi=roi, **matrices, **rest
        )
        self.sent.append((0, topic.rpartition("/")[0] + "/camera_info", message))
        return self

    def link(self, parent, child, shift, turn):
        transform = self.make(
            "geometry_msgs/Transform",
            translation=self.make("geometry_msgs/Vector3", **dict(zip("xyz", shift, strict=True))),
            rotation=self.make("geometry_msgs/Quaternion", **dict(zip("xyzw", turn, strict=True))),
        )
        link = self.make(
            "geometry_msgs/TransformStamped",
            header=self.header(parent),
            child_frame_id=child,
            transform=transform,
        )
        self.sent.append((0, "/tf_static", self.make("tf2_msgs/TFMessage", transforms=[link])))
        return self

    def color(self, topic=COLOR):
        return self.images(topic, "color", "bgr8", red).info(topic)

    def write(self):
        plugin = rosbag2.StoragePlugin["MCAP" if self.kind == "mcap" else "SQLITE3"]
        ros1, connections = self.kind == "bag", {}
        writer = (
            rosbag1.Writer(self.path)
            if ros1
            else rosbag2.Writer(self.path, version=9, storage_plugin=plugin)
        )
        serialize = self.types.serialize_ros1 if ros1 else self.types.serialize_cdr
        with writer:
            for ms, topic, message in sorted(self.sent, key=lambda entry: entry[0]):
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, message.__msgtype__, typestore=self.types
                    )
                writer.write(
                    connections[topic], (ms + 1) * 10**6, serialize(message, message.__msgtype__)
                )
        return self.path


def red(i):
    return np.full((48, 64, 3), (0, 0, 10 * i), np.uint8)


def millimetres(i):
    return np.full((48, 64), 500 + 10 * i, np.uint16)


def numbers(frames):
    return [(round(f.color[9, 9, 0] / 10), round(100 * f.depth[9, 9] - 50)) for f in frames]


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_each_container_gives_colour_with_the_depth_of_its_moment(tmp_path, kind):
    tape = Tape(tmp_path, kind).color().images(ALIGNED, "color", "16UC1", millimetres, 5, skip=[2])
    path = tape.images(RAW, "depth", "16UC1", lambda i: millimetres(20)).write()
    for named in {path, *path.glob(f"*.{kind}")}:
        frames = list(open_recording(named))
        assert numbers(frames) == [(i, i) for i in (0, 1, 3, 4, 5)]
        assert frames[2].time - frames[0].time == pytest.approx(0.15, abs=1e-5)
        assert frames[0].intrinsics == LENS


def png(header, image):
    return np.concatenate([np.frombuffer(header, np.uint8), cv2.imencode(".png", image)[1]])


@pytest.mark.parametrize(
    ("suffix", "encoding", "pixels"),
    [
        ("", "32FC1", lambda i: millimetres(i) / np.float32(1000)),
        (
            "/compressedDepth",
            "16UC1; compressedDepth png",
            lambda i: png(bytes(12), millimetres(i)),
        ),
        (
            "/compressedDepth",
            "32FC1; compressedDepth",
            lambda i: png(
                np.array([0, 10100, -1009], "<f4").tobytes(),
                (10100e3 / millimetres(i) - 1009).astype(np.uint16),
            ),
        ),
    ],
)
def test_compressed_and_float_images_give_the_same_frames(tmp_path, suffix, encoding, pixels):
    tape = Tape(tmp_path).info(COLOR).images(ALIGNED + suffix, "color", encoding, pixels)
    tape.images(
        f"{COLOR}/compressed", "color", "rgb8; png compressed bgr8", lambda i: png(b"", red(i))
    )
    assert numbers(open_recording(tape.write())) == [(i, i) for i in range(6)]


def test_raw_depth_is_registered_through_the_static_transforms(tmp_path):
    depth = millimetres(30)
    depth[20:28, 28:36] = 400
    tape = Tape(tmp_path).color().images(RAW, "depth", "16UC1", lambda i: depth).info(RAW, WIDE)
    with pytest.raises(InputError, match=r"not aligned.*tf_static"):
        open_recording(tape.write())
    optical, tape.path = (
        Rotation.from_euler("xz", [-90, -90], degrees=True).as_quat(),
        tmp_path / "b",
    )
    tape.link("body", "depth", (0, 0, 0), optical).link("mount", "color", (0, 0, 0), optical)
    frame = next(
        iter(open_recording(tape.link("body", "mount", (0, 0.05, 0), (0, 0, 0, 1)).write()))
    )
    near = frame.points(np.abs(frame.depth - 0.4) < 0.001)
    np.testing.assert_allclose(near.mean(0), [0.05, 0, 0.4], atol=0.002)
    assert len(near) == pytest.approx(12 * 12, rel=0.2)
    assert frame.depth[:10].all()


def test_of_two_cameras_one_is_chosen_with_its_own_depth(tmp_path):
    tape = Tape(tmp_path).color().color("/wrist/color/image_raw")
    path = tape.images(ALIGNED, "color", "16UC1", millimetres).write()
    with pytest.raises(InputError, match=f"--topic.*{COLOR}"):
        open_recording(path)
    assert numbers(open_recording(path, topic=COLOR))[3] == (3, 3)
    wrist = open_recording(path, topic="wrist/color/image_raw")
    assert not isinstance(next(iter(wrist)), Frame)
    assert wrist.intrinsics == LENS


def test_a_bag_with_no_camera_info_takes_a_lens_file(tmp_path):
    tape = Tape(tmp_path, "mcap").images(COLOR, "color", "bgr8", red)
    path = tape.images(ALIGNED, "color", "16UC1", millimetres).write()
    with pytest.raises(InputError, match=r"camera_info.*--intrinsics"):
        open_recording(path)
    (lens := tmp_path / "lens.json").write_text(json.dumps([90, 90, 31.5, 23.5]))
    assert next(iter(open_recording(path, intrinsics=lens))).intrinsics == LENS


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_a_bag_that_was_cut_off_is_named(tmp_path, kind):
    path = Tape(tmp_path, kind).color().write()
    file = path if path.is_file() else next(path.glob(f"*.{kind}"))
    file.write_bytes(file.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"Cannot read.*reindex"):
        list(open_recording(path))

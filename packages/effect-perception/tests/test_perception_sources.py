import json
from fractions import Fraction

import numpy as np
import pytest
from effect_perception.camera import Frame, Intrinsics
from effect_perception.camera.noise import with_sensor_noise
from effect_perception.errors import InputError
from effect_perception.sources import open_recording, write_folder

av = pytest.importorskip("av", reason="needs the video extra")
cv2 = pytest.importorskip("cv2", reason="needs the video extra")
LENS = Intrinsics(64, 48, 60.0, 61.0, 31.0, 24.0)
MATRIX = [60, 0, 31, 0, 61, 24, 0, 0, 1]
TIMES_MS = [0, 33, 50, 140, 160, 300]


@pytest.mark.parametrize(
    ("degrees", "corner"), [(0, (0, 0)), (90, (-1, 0)), (180, (-1, -1)), (-90, (0, -1))]
)
def test_phone_video_is_upright_with_true_times(tmp_path, degrees, corner):
    with av.open(str(path := tmp_path / "phone.mov"), "w") as container:
        stream = container.add_stream("hevc", options={"x265-params": "log-level=0:pools=none"})
        stream.width, stream.height, stream.pix_fmt = 96, 64, "yuv420p10le"
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.set_display_rotation(degrees)
        for index, time in enumerate(TIMES_MS):
            picture = np.full((64, 96, 3), 20 * index, np.uint8)
            picture[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    frames = list(open_recording(path))
    assert [round(1000 * frame.time) for frame in frames] == TIMES_MS
    assert [round(frame.color[32, 32, 1] / 20) for frame in frames] == list(range(6))
    assert frames[0].color.shape[:2] == ((96, 64) if degrees % 180 else (64, 96))
    assert frames[0].color[corner].min() > 200


def video(path, picture, *, matrix=None, transfer=None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("hevc", options={"x265-params": "log-level=0:pools=none"})
        (stream.height, stream.width), stream.pix_fmt = picture.shape[:2], "yuv420p10le"
        frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
        if matrix is not None:
            (a, b), (c, d) = np.multiply(matrix, 1 << 16).tolist()
            stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
        if transfer:
            codec = stream.codec_context
            codec.color_trc, codec.color_primaries, codec.colorspace = transfer, 9, 9
            frame = frame.reformat(format="yuv420p10le", dst_colorspace=9)
        container.mux([*stream.encode(frame), *stream.encode()])
    return next(iter(open_recording(path))).color


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ([[-1, 0], [0, 1]], np.fliplr),
        ([[1, 0], [0, -1]], np.flipud),
        ([[0, 1], [1, 0]], np.transpose),
        ([[0, -1], [-1, 0]], lambda stored: stored[::-1, ::-1].T),
    ],
)
def test_a_mirrored_video_is_as_a_player_shows_it(tmp_path, matrix, shown):
    corners = np.array([[0, 1], [2, 3]], np.uint8)
    picture = np.kron(80 * corners[..., None], np.ones((32, 48, 3), np.uint8))
    color = video(tmp_path / "selfie.mp4", picture, matrix=matrix)
    assert np.rint(color[np.ix_([4, -4], [4, -4])][..., 0] / 80).tolist() == shown(corners).tolist()


@pytest.mark.parametrize(
    ("transfer", "red", "grey"), [(16, (128, 76, 51), 109), (18, (157, 65, 37), 120)]
)
def test_hdr_video_has_its_true_colours(tmp_path, transfer, red, grey):
    """BT.2100's signals for sRGB (220, 0, 0) and (128, 128, 128), with white at 203 nits."""
    picture = np.full((64, 96, 3), grey, np.uint8)
    picture[:, :48] = red
    color = video(tmp_path / "hdr.mov", picture, transfer=transfer)
    np.testing.assert_allclose(color[32, [16, 80]], [(220, 0, 0), (128, 128, 128)], atol=10)


@pytest.fixture
def folder(tmp_path):
    colors = np.full((12, 48, 64, 3), (200, 100, 0), np.uint8)
    depths = 0.5 + np.arange(12, dtype=np.float32)[:, None, None] / 100 + np.zeros((48, 64))
    write_folder(tmp_path, [Frame(c, 0, d, LENS) for c, d in zip(colors, depths, strict=True)], 15)
    return tmp_path


def test_a_folder_is_read_in_numeric_order(folder):
    for path in list(folder.glob("*/*")):
        path.rename(path.with_stem(f"{path.parent.name}_{int(path.stem)}"))
    (folder / "rgb/._rgb_0.jpg").write_text("left by a Mac")
    frames = list(open_recording(folder))
    np.testing.assert_allclose(
        [f.depth[0, 0] for f in frames], 0.5 + np.arange(12) / 100, atol=1e-5
    )
    np.testing.assert_allclose(frames[0].color[0, 0], (200, 100, 0), atol=3)
    assert (frames[3].time, frames[3].intrinsics) == (0.2, LENS)


@pytest.mark.parametrize(
    ("name", "third"),
    [
        (lambda i: str(1700000099.5 + i / 8), 0.375),
        (lambda i: f"frame{1700000099.5 + i / 8}", 0.375),
        (lambda i: f"{1700000099.5 + i / 8}_{i}", 0.375),
        (lambda i: str(1700000099500 + 125 * i), 0.375),
        (lambda i: str(1700000099500000000 + 125000000 * i), 0.375),
        (lambda i: f"{1700000099 + i // 8}_{125000000 * (i % 8)}", 0.375),
        (lambda i: f"2024-05-01_12-{i // 8:02}-{(59 + i // 8) % 60:02}.{125 * (i % 8):03}", 0.375),
        (lambda i: str(5000 + 125 * i + i % 3), 0.375),
        (lambda i: f"take1.{i + 1}", 0.1),
        (lambda i: f"20240501_120000_{i:04}", 0.1),
        (lambda i: str(50 * i), 0.1),
    ],
)
def test_time_stamps_give_the_order_and_the_times(folder, name, third):
    (folder / "intrinsics.json").write_text(json.dumps(MATRIX))
    for path in list(folder.glob("*/*")):
        path.rename(path.with_stem(name(int(path.stem))))
    frames = list(open_recording(folder, depth_unit=0.00025))
    assert [round(100 * frame.depth[0, 0]) for frame in frames] == list(range(50, 62))
    assert frames[3].time == third


def test_colour_alone_needs_nothing_of_the_depth_and_passes_over_our_outputs(folder):
    (folder / "depth/00004.png").unlink()
    for name in "take9.preview.png", "out.first.png":
        (folder / "rgb" / name).write_text("")
    assert len(list(open_recording(folder, depth=False))) == 12


def lay_out(folder, color, depth):
    """Moves each image to the place that its number gives."""
    for kind, place in (("rgb", color), ("depth", depth)):
        for path in sorted((folder / kind).iterdir()):
            image, new = cv2.imread(path, cv2.IMREAD_UNCHANGED), folder / place(int(path.stem))
            path.unlink()
            new.parent.mkdir(exist_ok=True)
            np.save(new, image) if new.suffix == ".npy" else cv2.imwrite(new, image)


@pytest.mark.parametrize(
    ("color", "depth"),
    [
        ("rgb/{}.png", "depth/{}.npy"),
        ("rgb/{}.png", "depth/{}.pgm"),
        ("Images/{}.jpg", "depths/{}.png"),
        ("color/cam2_{}.jpg", "aligned_depth_to_color/depth16_{}.png"),
        ("frame-{:06}.color.png", "frame-{:06}.depth.png"),
        ("rgb/frame{}.jpg", "rgb/depth{}.png"),
    ],
)
def test_depth_is_found_wherever_labs_keep_it(folder, color, depth):
    lay_out(folder, color.format, depth.format)
    for derived in ("depth_vis/0.png", "masks/0.png", "frame-000000.mask.png"):
        (folder / derived).parent.mkdir(exist_ok=True)
        cv2.imwrite(folder / derived, np.ones((48, 64), np.uint8))
    assert [round(100 * f.depth[0, 0]) for f in open_recording(folder)] == list(range(50, 62))


def test_colour_and_depth_with_their_own_stamps_are_paired_by_time(folder):
    lay_out(
        folder,
        lambda i: f"rgb/{1400000000.175 + i / 30:.6f}.png",
        lambda i: f"depth/{1400000000.16 + i / 30:.6f}.png",
    )
    sorted((folder / "depth").iterdir())[4].unlink()
    found = [round(100 * frame.depth[0, 0]) for frame in open_recording(folder)]
    assert found[:4] + found[-7:] == [50, 51, 52, 53, *range(55, 62)]
    for path in list((folder / "depth").iterdir()):
        path.rename(path.with_stem(f"{float(path.stem) + 60:.6f}"))
    with pytest.raises(InputError, match="one clock"):
        open_recording(folder)


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("intrinsics.json", {"K": MATRIX, "depth_scale": 0.00025}),
        ("camera_intrinsic.json", {"K": MATRIX, "depth_scale": 4000}),
        ("scene_camera.json", {str(i): {"cam_K": MATRIX, "depth_scale": 0.25} for i in range(3)}),
    ],
)
def test_each_meaning_of_depth_scale_gives_metres(folder, name, document):
    (folder / "intrinsics.json").unlink()
    (folder / "camera.json").write_text(json.dumps({"T": np.eye(4).tolist()}))
    (folder / name).write_text(json.dumps(document))
    assert next(iter(open_recording(folder))).depth[0, 0] == pytest.approx(0.5)


def test_a_folder_of_colour_takes_its_rate_from_a_file_with_no_lens(folder):
    (folder / "intrinsics.json").write_text('{"rate_hz": 5}')
    assert list(open_recording(folder, depth=False))[3].time == 0.6


def clutter(zoom=1.0, shift=0.0):
    """Plain boxes on a slanting, chequered table, with depth as another lens would see it."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:240, :320]
    color = np.dstack([100 + 60 * ((x // 23 + y // 23) % 2)] * 3).astype(np.uint8)
    depth = (1.0 - y / 600).astype(np.float32)
    for left, top, side in rng.integers((40, 30, 20), (250, 170, 45), (7, 3)):
        color[top : top + side, left : left + side] = rng.integers(256, size=3)
        depth[top : top + side, left : left + side] -= 0.06
    warp = np.array([[zoom, 0, 160 * (1 - zoom) + shift], [0, zoom, 120 * (1 - zoom)]], float)
    depth = cv2.warpAffine(depth, warp, (320, 240), flags=cv2.INTER_NEAREST)
    return with_sensor_noise(Frame(color, 0, depth, Intrinsics.from_fov(320, 240, 45)), rng)


@pytest.mark.parametrize(("zoom", "shift"), [(0.64, -4), (0.9, 6), (1, 12), (1.25, 0)])
def test_depth_from_another_lens_is_refused(tmp_path, zoom, shift):
    write_folder(tmp_path, [clutter(zoom, shift)], 30)
    with pytest.raises(InputError, match="not aligned to colour"):
        open_recording(tmp_path)
    assert open_recording(tmp_path, depth=False).count == 1


@pytest.mark.parametrize("shift", [0, 3])
def test_depth_that_is_aligned_or_nearly_opens(tmp_path, shift):
    write_folder(tmp_path, [frame := clutter(shift=shift)], 30)
    np.testing.assert_allclose(next(iter(open_recording(tmp_path))).depth, frame.depth, atol=2e-4)


def test_real_aligned_recordings_open(clips):
    folders = [clips / "nine-objects", *(clips / "labelled").glob("*/")]
    for recording in (
        *map(open_recording, folders),
        open_recording(clips / "jack", depth_unit=25e-5),
    ):
        assert isinstance(next(iter(recording)), Frame)


@pytest.mark.parametrize(("unit", "distance"), [(1, "2e\\+03"), (0.00001, "0.02")])
def test_an_impossible_depth_unit_is_refused(folder, unit, distance):
    with pytest.raises(InputError, match=f"{distance} m away.*0.00025 for"):
        open_recording(folder, depth_unit=unit)


def test_a_depth_unit_with_no_depth_is_refused(folder):
    with pytest.raises(InputError, match="both rgb/ and depth/"):
        open_recording(folder / "rgb", depth_unit=0.001)


def test_the_depth_unit_is_never_assumed(folder):
    (folder / "intrinsics.json").write_text(json.dumps(MATRIX))
    with pytest.raises(InputError, match=r"2240.*--depth-unit"):
        open_recording(folder)
    assert next(iter(open_recording(folder, depth_unit=0.0001))).depth[0, 0] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: (f / "depth/00004.png").unlink(), "00004.jpg has no partner"),
        (lambda f: (f / "intrinsics.json").unlink(), "--intrinsics"),
        (lambda f: (f / "depth").rename(f / "range"), "range seems to hold depth"),
        (lambda f: [p.rename(p.with_suffix(".bin")) for p in f.glob("depth/*")], "00000.bin seems"),
        (lambda f: (f / "depth").rename(f / "masks") and (f / "depth.mkv").touch(), "depth.mkv"),
        (lambda f: (f / "rgb/00002.jpg").write_text(""), "not a readable image"),
        (
            lambda f: [(f / n / "12.png").symlink_to("gone") for n in ("rgb", "depth")],
            "Cannot read",
        ),
        (lambda f: cv2.imwrite(f / "depth/00001.png", np.ones((48, 64), "u1")), "picture of depth"),
        (lambda f: cv2.imwrite(f / "depth/00001.png", np.ones((24, 32), "u2")), "aligned"),
    ],
)
def test_a_faulty_folder_is_named(folder, spoil, cause):
    spoil(folder)
    with pytest.raises(InputError, match=cause):
        list(open_recording(folder))


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(InputError, match="as a video"):
        open_recording(tmp_path / "a.mp4")


def test_a_video_that_was_cut_short_is_named(tmp_path):
    with av.open(str(path := tmp_path / "a.mp4"), "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("h264", width=96, height=64)
        for picture in np.random.default_rng(0).integers(256, size=(9, 64, 96, 3), dtype=np.uint8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        file.mux(stream.encode())
    assert len(list(open_recording(path))) == 9
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match="cut short"):
        list(open_recording(path))

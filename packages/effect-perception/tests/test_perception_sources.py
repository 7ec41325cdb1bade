import json
from fractions import Fraction

import numpy as np
import pytest
from effect_perception.camera import Frame, Intrinsics
from effect_perception.errors import InputError
from effect_perception.sources import load_intrinsics, open_recording, write_folder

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
    [(lambda i: str(1700000099.5 + i / 8), 0.375), (lambda i: f"take1.{i + 1}", 0.1)],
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


def test_the_depth_unit_is_never_assumed(folder):
    (folder / "intrinsics.json").write_text(json.dumps(MATRIX))
    with pytest.raises(InputError, match=r"2000.*--depth-unit"):
        open_recording(folder)
    assert next(iter(open_recording(folder, depth_unit=0.0001))).depth[0, 0] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: (f / "depth/00004.png").unlink(), "00004.jpg has no partner"),
        (lambda f: (f / "intrinsics.json").unlink(), "--intrinsics"),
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


@pytest.mark.parametrize(
    "document",
    [
        MATRIX,
        {"fx": 60, "fy": 61, "ppx": 31, "ppy": 24, "coeffs": [0] * 5},
        {"width": 64, "height": 48, "intrinsic_matrix": [60, 0, 0, 0, 61, 0, 31, 24, 1]},
        {"image_width": 64, "image_height": 48, "camera_matrix": {"rows": 3, "data": MATRIX}},
        {"width": 128, "height": 96, "fx": 120, "fy": 122, "cx": 62.5, "cy": 48.5},
    ],
)
def test_every_form_of_intrinsics_gives_the_same_lens(tmp_path, document):
    (tmp_path / "lens.json").write_text(json.dumps(document))
    assert load_intrinsics(tmp_path / "lens.json", 64, 48) == LENS


@pytest.mark.parametrize(
    "bend", [{"dist_coeffs": [[0.1, -0.2, 0.01, 0, 0]]}, {"k1": 0.1, "k2": -0.2, "p1": 0.01}]
)
def test_distortion_is_read_under_its_other_names(tmp_path, bend):
    (tmp_path / "lens.json").write_text(json.dumps({"camera_matrix": MATRIX, **bend}))
    assert load_intrinsics(tmp_path / "lens.json", 64, 48).distortion == (0.1, -0.2, 0.01, 0, 0)


@pytest.mark.parametrize("size", [(128, 96), (32, 24)])
def test_intrinsics_of_another_size_are_refused(tmp_path, size):
    (tmp_path / "lens.json").write_text(json.dumps(MATRIX))
    with pytest.raises(InputError, match="are not for"):
        load_intrinsics(tmp_path / "lens.json", *size)


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(InputError, match="as a video"):
        open_recording(tmp_path / "a.mp4")

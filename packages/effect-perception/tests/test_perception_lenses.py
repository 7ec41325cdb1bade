import json

import numpy as np
import pytest
from effect_perception.camera import Intrinsics
from effect_perception.errors import InputError
from effect_perception.sources import load_intrinsics

cv2 = pytest.importorskip("cv2", reason="needs the video extra")
BEND = [-0.2, 0.08, 0.001, -0.002, 0.0]
LENS = Intrinsics(640, 480, 600.0, 610.0, 322.0, 238.0, tuple(BEND))
K = [600, 0, 322, 0, 610, 238, 0, 0, 1]
NAMED = {"fx": 600, "fy": 610, "ppx": 322, "ppy": 238}
DOUBLE = [1200, 0, 644.5, 0, 1220, 476.5, 0, 0, 1]
ECHO = f"height: 480\nwidth: 640\ndistortion_model: plumb_bob\nd: {BEND}\nk: {K}\nbinning_x: 0\n"
ECHO += "roi:\n  x_offset: 0\n  height: 0\n  width: 0\n---\n"


def enumerated(stream, size, focal):
    lines = [f"Width: \t{size[0]}", f"Height: \t{size[1]}", "PPX: 322", "PPY: 238", f"Fx: {focal}"]
    lines += ["Fy: 610", "Distortion: Brown Conrady", "Coeffs: " + " \t".join(map(str, BEND))]
    return "\n  ".join([f' Intrinsic of "{stream}" / {size[0]}x{size[1]}', *lines, "\n"])


def load(folder, content, name="lens.json", size=(640, 480)):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return load_intrinsics(folder / name, *size)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("realsense.json", NAMED | {"coeffs": BEND, "model": "distortion.inverse_brown_conrady"}),
        ("open3d.json", {"intrinsic_matrix": [600, 0, 0, 0, 610, 0, 322, 238, 1], "D": BEND}),
        ("opencv.json", {"mtx": K, "dist": [BEND], "ret": 0.3, "board_size": [9, 6]}),
        ("apart.json", NAMED | dict(zip(["k1", "k2", "p1", "p2"], BEND, strict=False))),
        ("larger.json", {"cameraMatrix": DOUBLE, "distCoeffs": BEND, "image_size": [1280, 960]}),
        ("rows_first.json", {"K": DOUBLE, "D": BEND, "image_shape": [960, 1280, 3]}),
        ("outer.json", {"resolution": {"w": 1280, "h": 960}, "camera": {"K": DOUBLE, "D": BEND}}),
        ("beside.json", {"image": {"width": 1280, "height": 960}, "K": DOUBLE, "D": BEND}),
        ("groups.json", {"intrinsics": NAMED, "distortion": {"model": "radtan", "coeffs": BEND}}),
        ("both.json", {"depth_intrinsics": {"K": DOUBLE}, "color": {"K": K, "D": BEND}}),
        ("echo.yaml", 2 * ECHO),
        (
            "kalibr.yaml",
            "cam0:\n  camera_model: pinhole\n  intrinsics: [600, 610, 322, 238]\n"
            f"  distortion_model: radtan\n  distortion_coeffs: {BEND[:4]}\n  resolution: [640,480]",
        ),
        (
            "enumerated.txt",
            enumerated("Depth", (640, 480), 380)
            + enumerated("Color", (848, 480), 590)
            + enumerated("Color", (640, 480), 600),
        ),
        ("typed.txt", f"fx = 600\nfy = 610\ncx = 322\ncy = 238\ndist = {BEND}"),
    ],
)
def test_every_form_of_intrinsics_gives_the_same_lens(tmp_path, caplog, name, content):
    assert load(tmp_path, content, name) == LENS
    assert not caplog.text


@pytest.mark.parametrize("name", ["lens.xml", "lens.yml", "lens.json", "lens.npz"])
def test_what_opencv_and_numpy_write_is_read(tmp_path, name):
    arrays = {
        "camera_matrix": np.reshape(DOUBLE, (3, 3)),
        "distortion_coefficients": np.array([BEND]),
    }
    arrays |= {"image_width": 1280, "image_height": 960}
    if name.endswith(".npz"):
        np.savez(tmp_path / name, **arrays)
    else:
        storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
        for key, value in arrays.items():
            storage.write(key, value)
        storage.release()
    assert load_intrinsics(tmp_path / name, 640, 480) == LENS


@pytest.mark.parametrize(
    "content",
    [
        K,
        [[600, 0, 322, 0], [0, 610, 238, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
        {"K": K, "D": [], "distortion_model": ""},
        {"0": {"cam_K": K, "depth_scale": 0.1}, "1": {"cam_K": K, "depth_scale": 0.1}},
    ],
)
def test_a_lens_may_have_no_distortion(tmp_path, content):
    assert load(tmp_path, content) == Intrinsics(640, 480, 600, 610, 322, 238)


def test_the_rational_model_keeps_its_eight_coefficients(tmp_path):
    bend = (0.5, -2.6, 0.001, 0.0, 1.5, 0.4, -2.4, 1.4)
    assert load(tmp_path, {"K": K, "D": [*bend, 0, 0, 0, 0]}).distortion == bend


def test_a_cropped_pictures_lens_may_be_off_centre(tmp_path):
    assert load(tmp_path, NAMED | {"ppx": 164, "ppy": 247}, size=(480, 480)).cx == 164


@pytest.mark.parametrize(
    ("size", "cause"),
    [
        ((960, 720), "likely for 640x480"),
        ((480, 640), "likely for 640x480"),
        ((320, 240), "not for"),
    ],
)
def test_intrinsics_of_another_unstated_size_are_refused(tmp_path, size, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, K, size=size)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"resolution": [848, 480]}, "made for 848x480"),
        ({"width": 1280, "height": 960}, "1280x960 picture that they name"),
        ({"width": 640}, "a width and a height"),
        ({"D": [0.1, 0.02, -0.04, 0.01]}, "fisheye"),
        ({"D": BEND, "fisheye_model": 1}, "fisheye"),
        ({"D": [0] * 4, "distortion_model": "equidistant"}, "fisheye"),
        ({"D": BEND, "model": "distortion.kannala_brandt4"}, "fisheye"),
        ({"k1": 0.1, "k2": 0.1, "k3": 0, "k4": 0.1}, "fisheye"),
        ({"D": BEND, "distortion_model": "division"}, "'division'"),
        ({"D": [0.1, "nan", 0, 0, 0]}, "finite numbers"),
        ({"D": [0.0] * 8 + [0.1] * 4}, "thin-prism"),
        ({"D": [-0.9, 0, 0, 0, 0]}, "folds back"),
        ({"distorsion": BEND}, "'distorsion'.*Did you mean 'distortion'"),
        ({"radial_terms": [0.1, 0.2]}, "'radial_terms'"),
        ({"distortion": {"k1": 0.1, "s1": 0.1}}, "'distortion.s1'"),
        ({"sensor": {"width": 1280, "height": 960}}, "'sensor.width'"),
        ({"K": [600, 0, "n/a", *K[3:]]}, "'n/a', which is no finite number"),
        ({"calibrated_at": [1280, 960]}, "'calibrated_at'"),
        ({"roi": {"width": 320, "height": 240}}, "roi"),
        ({"K": [600, 30, *K[2:]]}, "skew"),
        ({"mtx": DOUBLE}, "second value"),
        ({"right": {"K": DOUBLE}}, "lenses that differ"),
    ],
)
def test_a_lens_that_cannot_be_used_is_refused_with_its_cause(tmp_path, more, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, {"K": K} | more)


def test_a_key_that_is_passed_over_is_named(tmp_path, caplog):
    assert load(tmp_path, {"K": K, "D": BEND, "exposure": 120}) == LENS
    assert "not used: exposure" in caplog.text


def test_an_archive_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "lens.npz", mtx=np.array({"fx": 600}))
    with pytest.raises(InputError, match="Cannot read"):
        load_intrinsics(tmp_path / "lens.npz", 640, 480)

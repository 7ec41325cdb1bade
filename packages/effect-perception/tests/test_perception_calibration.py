import json

import numpy as np
import pytest
from effect_perception.camera import (
    Frame,
    Intrinsics,
    check_calibration,
    check_calibration_without_depth,
    fit_table,
    load_calibration,
)
from effect_perception.camera.noise import with_sensor_noise
from effect_perception.errors import InputError
from scipy.spatial.transform import Rotation

LENS = Intrinsics.from_fov(160, 120, 45)
BODY_FROM_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])


def table_seen_from(pose, height=0.02):
    depth = (height - pose[2, 3]) / (LENS.rays @ pose[2, :3])
    depth[50:70, 60:90] -= 0.08
    frame = Frame(np.zeros((120, 160, 3), np.uint8), 0.0, depth.astype(np.float32), LENS)
    return fit_table(with_sensor_noise(frame, np.random.default_rng(0)))


def handeye2(pose, kind="eye_on_base"):
    (x, y, z), (qx, qy, qz, qw) = pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat()
    return (
        f"parameters:\n  calibration_type: {kind}\ntransform:\n"
        f"  rotation: {{w: {qw}, x: {qx}, y: {qy}, z: {qz}}}\n"
        f"  translation: {{x: {x}, y: {y}, z: {z}}}\n"
    )


def handeye1(pose):
    values = [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]
    pairs = sorted(zip(["x", "y", "z", "qx", "qy", "qz", "qw"], values, strict=True))
    return "eye_on_hand: false\ntransformation:\n" + "".join(f"  {k}: {v}\n" for k, v in pairs)


def parts(pose):
    return pose[:3, 3].tolist(), Rotation.from_matrix(pose[:3, :3])


def pair(pose, shift, turn, form):
    return json.dumps({shift: parts(pose)[0], turn: form(parts(pose)[1]).tolist()})


def launch(pose, frames="panda_link0 camera", form=Rotation.as_quat):
    values = " ".join(map(str, [*parts(pose)[0], *form(parts(pose)[1])]))
    node = f'<node pkg="tf2_ros" type="static_transform_publisher" args="{values} {frames}"/>'
    return f"<launch>\n<!-- <node args='0 0 0 0 0 0 a b'/> -->\n{node}\n</launch>"


def python_launch(pose):
    names, values = "x y z qx qy qz qw".split(), [*parts(pose)[0], *parts(pose)[1].as_quat()]  # noqa: SIM905
    flags = "".join(f'"--{name}",\n"{value}",\n' for name, value in zip(names, values, strict=True))
    return f'raise SystemExit\nNode(arguments=["--frame-id", "base",\n{flags}# "--roll", "1",\n])'


def rows(pose, between=" ", end="\n"):
    return "".join(between.join(map(str, row)) + end for row in pose.tolist())


FORMS = {
    "camera.calib": handeye2,
    "old.yaml": handeye1,
    "bare.json": lambda pose: json.dumps(pose.tolist()),
    "named.json": lambda pose: json.dumps({"rms": 0.1, "base_from_camera": pose.tolist()}),
    "plain.yml": lambda pose: f"T: {pose.tolist()}",
    "opencv.yaml": lambda pose: (
        f"%YAML:1.0\n---\nT: !!opencv-matrix\n  rows: 4\n  data: {pose.ravel().tolist()}\n"
    ),
    "top.txt": lambda pose: rows(pose[:3]),
    "with_errors.json": lambda pose: json.dumps({"errors": [0.1] * 16, "T": pose.tolist()}),
    "matrix.json": lambda pose: pair(pose, "t_cam2base", "R_cam2base", Rotation.as_matrix),
    "rvec.json": lambda pose: pair(pose, "tvec", "rvec", Rotation.as_rotvec),
    "rpy.json": lambda pose: pair(pose, "xyz", "rpy", lambda turn: turn.as_euler("xyz")),
    "wxyz.json": lambda pose: pair(pose, "pos", "quat_wxyz", lambda t: np.roll(t.as_quat(), 1)),
    "droid.json": lambda pose: json.dumps(
        {"123_left": {"pose": [*parts(pose)[0], *parts(pose)[1].as_euler("xyz")]}}
    ),
    "moveit.launch": launch,
    "angles.launch": lambda pose: launch(pose, "base camera 100", lambda t: t.as_euler("ZYX")),
    "moveit.launch.py": python_launch,
    "plain.txt": lambda pose: "# base_from_camera\n" + rows(pose),
    "printed.txt": lambda pose: str(pose),
    "windows.csv": lambda pose: "\ufeff" + rows(pose, ",", "\r\n"),
}


@pytest.mark.parametrize("name", [*FORMS, "array.npy"])
def test_every_form_of_file_gives_the_same_pose(tmp_path, camera_pose, name):
    if name in FORMS:
        (tmp_path / name).write_text(FORMS[name](camera_pose))
    else:
        np.save(tmp_path / name, camera_pose)
    np.testing.assert_allclose(load_calibration(tmp_path / name), camera_pose, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        (
            "mm.txt",
            lambda p: rows(p * np.where(np.arange(16) % 4 == 3, [1e3] * 15 + [1], 1).reshape(4, 4)),
            "millimetres",
        ),
        ("t.txt", lambda p: rows(p.T), "transposed"),
        ("mirror.txt", lambda p: rows(p * [-1, 1, 1, 1]), "mirrored"),
        ("short.txt", lambda p: rows(p[:2]), "8 finite numbers"),
        ("nan.txt", lambda p: rows(p * np.nan), "0 finite numbers"),
        ("german.csv", lambda p: rows(p, ";").replace(".", ","), "decimal commas"),
        ("two.json", lambda p: json.dumps({"a": p.tolist(), "b": np.eye(4).tolist()}), "a, b"),
        ("order.json", lambda p: pair(p, "position", "quat", Rotation.as_quat), "its order"),
        ("angles.json", lambda p: pair(p, "t", "rotation", Rotation.as_rotvec), "rpy or rotvec"),
        (
            "degrees.json",
            lambda p: pair(p, "t", "rpy", lambda t: t.as_euler("xyz", True)),
            "degrees",
        ),
        ("wrist.launch", lambda p: launch(p, "wrist_3_link camera"), "on the hand"),
        ("late.launch.py", lambda p: 'Node(arguments=["--x", x, "--y", "0"])', "computes"),
        ("wrist.calib", lambda p: handeye2(p, "eye_in_hand"), "on the hand"),
        ("cut.calib", lambda p: handeye2(p).partition("  translation")[0], "translation"),
        ("words.txt", lambda p: "camera pose", "Cannot read"),
        ("alias.yaml", lambda p: "a: &a [1]\nb: *a", "aliases"),
        ("empty.npy", lambda p: "", "Cannot read"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, camera_pose, name, write, cause):
    (tmp_path / name).write_text(write(camera_pose))
    with pytest.raises(InputError, match=cause):
        load_calibration(tmp_path / name)


def test_a_calibration_is_checked_without_depth(camera_pose):
    for quarter in range(4):
        turned = camera_pose.copy()
        turned[:3, :3] @= Rotation.from_euler("z", 90 * quarter + 12, degrees=True).as_matrix()
        check_calibration_without_depth(turned, LENS, 0.0)
    side = np.eye(4)
    side[:3, :3] = Rotation.from_euler("xz", [-128, 107], degrees=True).as_matrix()
    side[:3, 3] = 0.96, 0.14, 0.38
    check_calibration_without_depth(side, LENS, 0.0)
    for pose, height, cause in (
        (np.linalg.inv(side), 0.0, "inverted"),
        (side @ np.diag([1, -1, -1, 1]), 0.0, "graphics"),
        (side, 0.75, "z = 0.75"),
    ):
        with pytest.raises(InputError, match=f"calibration.*{cause}"):
            check_calibration_without_depth(pose, LENS, height)


def test_a_good_calibration_gives_the_tables_height(camera_pose):
    assert check_calibration(camera_pose, table_seen_from(camera_pose)) == pytest.approx(
        0.02, abs=5e-4
    )


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (np.linalg.inv, "inverted"),
        (lambda p: p @ np.linalg.inv(BODY_FROM_OPTICAL), "body frame"),
        (lambda p: p @ np.diag([1, -1, -1, 1]), "graphics"),
        (lambda p: BODY_FROM_OPTICAL @ np.linalg.inv(p), "inverted.*body frame"),
    ],
)
def test_the_table_names_a_wrong_convention(camera_pose, mistake, cause):
    with pytest.raises(InputError, match=cause):
        check_calibration(mistake(camera_pose), table_seen_from(camera_pose))


def test_a_bumped_camera_is_refused(camera_pose):
    bumped = camera_pose.copy()
    bumped[:3, :3] @= Rotation.from_euler("x", 7, degrees=True).as_matrix()
    with pytest.raises(InputError, match=r"7 degrees.*moved"):
        check_calibration(camera_pose, table_seen_from(bumped))


def test_an_inverted_overhead_camera_puts_the_table_behind_the_robot():
    pose = np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = 0.5, 0, 0.8
    assert check_calibration(pose, table_seen_from(pose)) == pytest.approx(0.02, abs=1e-3)
    with pytest.raises(InputError, match="inverted"):
        check_calibration(np.linalg.inv(pose), table_seen_from(pose))


@pytest.mark.parametrize("more", [(), (0.4, -0.1, 0.02)])
def test_distortion_agrees_with_opencv(more):
    cv2 = pytest.importorskip("cv2", reason="needs the video extra")
    lens = Intrinsics(640, 480, 600, 610, 322, 236, (0.1, -0.2, 0.002, -0.001, 0.05, *more))
    points = np.random.default_rng(0).uniform([-0.3, -0.2, 0.7], [0.3, 0.2, 1], (20, 3))
    matrix = np.array([[600, 0, 322], [0, 610, 236], [0, 0, 1.0]])
    pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), matrix, lens.distortion)[0][:, 0]
    np.testing.assert_allclose(lens.project(points), pixels, atol=1e-6)
    np.testing.assert_allclose(lens.deproject(pixels, points[:, 2]), points, atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_a_wide_lens_gives_each_pixel_one_ray_and_folds_nothing_into_view():
    lens = Intrinsics(160, 120, 70, 70, 79.5, 59.5, (-0.25, 0.083, 0.001, 0, -0.0137))
    pixels = np.stack(np.meshgrid(np.arange(160), np.arange(120)), axis=-1)
    np.testing.assert_allclose(lens.project(lens.rays), pixels, atol=0.01)
    assert (lens.project(np.array([[2.5, 0, 1], [40, 0, 1]]))[:, 0] > 160).all()

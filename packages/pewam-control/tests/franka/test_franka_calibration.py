"""Hand-eye calibration, on views of the board that are rendered through a distorting lens."""

import numpy as np
import pytest
from effect_perception.camera import Frame, Intrinsics, load_calibration, transformed
from pewam_control.franka.board import PIXELS_PER_METRE, board_image, find_board
from pewam_control.franka.handeye import View, pose, solve_hand_eye
from pewam_control.geometry import angle, from_rotvec, norm
from pewam_control.protocols import HAND_DOWN, SetupError
from pewam_control.sim.arm import load_arm
from pewam_control.sim.depth_camera import Mount
from PIL import Image

cv2 = pytest.importorskip("cv2", reason="needs the franka extra")

LENS = Intrinsics(640, 480, 610.0, 608.0, 325.0, 236.0, (0.08, -0.12, 0.001, -0.001, 0.0))
CAMERA = Mount(np.array([1.0, 0.1, 0.4]), np.array([0.45, 0.0, 0.25])).base_from_camera()
# Held by its top edge, hanging below the fingers and facing along the base's x.
HAND_FROM_BOARD = pose(np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0.0]]), np.array([0, 0.07, 0.01]))
PAPER = cv2.GaussianBlur(board_image(), (0, 0), 4)


def render(base_from_hand, rng, scale=1.0):
    board = np.linalg.inv(base_from_hand @ HAND_FROM_BOARD) @ CAMERA
    rays = LENS.rays @ board[:3, :3].T
    hits = (board[:2, 3] - board[2, 3] * rays[..., :2] / rays[..., 2:]) / scale
    places = (hits * PIXELS_PER_METRE - 0.5).astype(np.float32)
    grey = cv2.remap(PAPER, places, None, cv2.INTER_LINEAR, borderValue=255)
    grey = 30 + 0.7 * grey + rng.normal(0, 3, grey.shape)
    return np.repeat(grey.astype(np.uint8)[..., None], 3, axis=2)


def hand_poses(count, rng, axes=(1, 1, 1)):
    turns = from_rotvec(rng.uniform(-0.35, 0.35, (count, 3)) * axes) @ HAND_DOWN
    return list(map(pose, turns, [0.47, 0, 0.37] + rng.uniform(-0.05, 0.05, (count, 3))))  # noqa: RUF005


def views_of(poses, rng, scale=1.0):
    return [View(each, *find_board(render(each, rng, scale))) for each in poses]


def table_error(found):
    """How far the calibration puts a point on the table from where it is."""
    point = np.array([0.5, 0.1, 0.0])
    return norm(transformed(found @ np.linalg.inv(CAMERA), point) - point)


@pytest.fixture(scope="module")
def views():
    rng = np.random.default_rng(0)
    return views_of(hand_poses(15, rng), rng, scale=0.96)


def test_the_camera_is_found_though_the_print_is_shrunk(views):
    fit = solve_hand_eye(views, LENS)
    print(f"{1000 * table_error(fit.base_from_camera):.2f} mm at the table; {fit}")
    assert table_error(fit.base_from_camera) < 0.001
    assert angle(fit.base_from_camera[:3, :3], CAMERA[:3, :3]) < 0.003
    assert fit.board_scale == pytest.approx(0.96, abs=0.003)
    assert 0 < fit.residual_px < 0.5
    assert 0 < fit.residual_m < 0.0005


def test_views_that_cannot_be_trusted_are_refused(views):
    with pytest.raises(SetupError, match="take 8 or more"):
        solve_hand_eye(views[:7], LENS)
    slip = pose(from_rotvec(np.array([0, 0.15, 0])), np.zeros(3))
    slipped = [view._replace(base_from_hand=view.base_from_hand @ slip) for view in views[7:]]
    with pytest.raises(SetupError, match=r"disagree by .* cannot slip"):
        solve_hand_eye(views[:7] + slipped, LENS)
    rng = np.random.default_rng(1)
    with pytest.raises(SetupError, match="one axis"):
        solve_hand_eye(views_of(hand_poses(8, rng, axes=(0, 0, 1)), rng), LENS)


def test_the_printed_board_has_its_true_size(tmp_path, chore):
    assert chore("board", str(tmp_path / "board.pdf"))[0] == 0
    assert b"/MediaBox [ 0 0 566.9" in (tmp_path / "board.pdf").read_bytes()
    assert chore("board", str(tmp_path / "board.png"))[0] == 0
    page = Image.open(tmp_path / "board.png")
    corners, pixels = find_board(np.asarray(page.convert("RGB")))
    printed = 0.0254 * (pixels - pixels[0]) / page.info["dpi"]
    assert printed == pytest.approx((corners - corners[0])[:, :2], abs=2e-4)


def test_the_command_calibrates_while_a_person_guides_the_arm(rig, lab, chore, monkeypatch):
    rng, arm = np.random.default_rng(2), load_arm("sim")
    stops = iter([arm.solve(each[:3, 3], each[:3, :3]) for each in hand_poses(12, rng)])

    class Camera:
        def read(self):
            rig.twin.wait(0.15)
            hand = rig.twin.call("status")
            image = render(pose(np.array(hand["rotation"]), np.array(hand["position"])), rng)
            return Frame(image, 0.0, np.zeros(image.shape[:2], np.float32), LENS)

        def close(self):
            pass

    def person(prompt):
        if "not in view" not in prompt:
            rig.twin.call("guide", joints=next(stops))

    monkeypatch.setattr("pewam_control.franka.feed.open_realsense", lambda entry: Camera())
    monkeypatch.setattr("pewam_control.franka.chores._tell", person)
    assert "--replace" in chore("calibrate")[1]["error"]
    code, report = chore("calibrate", "--views", "8", "--replace")
    assert (code, report["views"]) == (0, 8)
    assert report["residual_m"] < 0.001
    assert table_error(load_calibration(lab / "scene.json")) < 0.002
    assert rig.twin.call("status")["motions"] == 0

"""The pipeline on ray-cast boxes, with a segmenter that goes by colour."""

import json
import weakref
from dataclasses import replace

import effect_spec
import numpy as np
import pytest
from effect_perception.camera import Frame, Image, Intrinsics
from effect_perception.camera.noise import with_sensor_noise
from effect_perception.cli import main
from effect_perception.errors import InputError
from effect_perception.poses import UP
from effect_perception.sources import write_folder

cv2 = pytest.importorskip("cv2", reason="needs the video extra")
from effect_perception.recording import Camera, Prompt, TrackError, compile_recording  # noqa: E402
from effect_perception.recording.masks import piece_at  # noqa: E402

LENS, RATE = Intrinsics.from_fov(320, 240, 42), 10
RED, BLUE, SKIN = (200, 30, 30), (30, 60, 200), (220, 170, 140)
HALF, START, END = (
    np.array([0.025, 0.03, 0.03]),
    np.array([0.5, -0.1, 0.03]),
    np.array([0.5, 0.1, 0.05]),
)
STAND = (np.array([0.5, 0.1, 0.01]), np.array([0.05, 0.05, 0.01]), BLUE)


class ByColour:
    def __init__(self, colour=None):
        self.colour, self.looks = colour, 0

    def find(self, color, prompt, elsewhere):
        x, y = prompt.pixels().mean(0).astype(int)
        return piece_at(np.abs(color - color[y, x].astype(int)).max(2) < 40, np.array([[x, y]]))

    def track(self, color, mask, window):
        self.colour = np.median(color[mask], axis=0)
        return self

    def look(self, color, window):
        self.looks += 1
        mask = np.zeros(color.shape[:2], bool)
        mask[window.area] = np.abs(color[window.area] - self.colour).max(2) < 40
        return mask

    def forget(self):
        pass


def draw(pose, boxes, time):
    rays, eye = LENS.rays @ pose[:3, :3].T.astype(np.float32), pose[:3, 3]
    depth = -eye[2] / rays[..., 2]
    squares = ((eye + rays * depth[..., None])[..., :2] // 0.06).sum(2) % 2
    color = np.repeat(110 + 30 * squares[..., None], 3, 2).astype(np.uint8)
    for centre, half, colour in boxes:
        a, b = (
            (centre + side * half - eye)[:, None, None] / rays.transpose(2, 0, 1)
            for side in (-1, 1)
        )
        near, far = np.minimum(a, b).max(0), np.maximum(a, b).min(0)
        hit = (near < far) & (near < depth)
        depth[hit], color[hit] = near[hit], colour
    return with_sensor_noise(Frame(color, time, depth.astype("f4"), LENS), np.random.default_rng(0))


def place(index, end=END, lift=0.06):
    share = (1 - np.cos(np.pi * np.clip((index - 4) / 14, 0, 1))) / 2
    return START + share * (end - START) + [0, 0, lift * np.sin(np.pi * share)]


@pytest.fixture(scope="module")
def carry(camera_pose):
    """Fingers on the block's wider way carry it onto a stand."""
    frames = []
    for index in range(26):
        at, size = place(index), np.array([0.008, 0.008, 0.03])
        fingers = [(at + np.array([0, y, 0.03]), size, SKIN) for y in (-0.038, 0.038)]
        boxes = [(at, HALF, RED), STAND, *(fingers if 2 < index < 21 else [])]
        frames.append(draw(camera_pose, boxes, index / RATE))
    return frames


@pytest.fixture(scope="module")
def click(camera_pose):
    return tuple(LENS.project((START - camera_pose[:3, 3]) @ camera_pose[:3, :3]).tolist())


def compiled(frames, click, camera=None, segmenter=None):
    return compile_recording(
        frames, {"block": Prompt((click,))}, camera, segmenter=segmenter or ByColour()
    )


def plain(frames):
    return [Image(frame.color, frame.time) for frame in frames]


def test_depth_gives_the_box_the_track_the_support_and_the_pinch(carry, click, camera_pose):
    result = compiled(carry, click, Camera(camera_pose))
    (stage,), true = result.program.stages, [place(index) for index in range(26)]
    assert np.linalg.norm(result.tracks["block"].mean(1) - true, axis=1).max() < 0.005
    block = result.program.entities["block"]
    np.testing.assert_allclose(np.ptp(block.keypoints, axis=0), 2 * HALF, atol=0.007)
    np.testing.assert_allclose(np.mean(stage.terminal, axis=0), END, atol=0.003)
    np.testing.assert_allclose(block.color, np.array(RED) / 255, atol=0.02)
    assert (stage.relative_to, stage.contact.mode, stage.release) == ("support", "pinch", True)
    span = np.abs(np.subtract(*stage.contact.points))
    np.testing.assert_allclose(span, [0, 0.06, 0], atol=0.006)
    assert not result.warnings


def test_with_no_calibration_it_is_a_table_program(carry, click):
    program = compiled(carry, click).program
    travel = np.mean(program.stages[0].terminal, 0) - np.mean(
        program.entities["block"].keypoints, 0
    )
    assert (program.frame, program.table_z) == ("table", 0)
    np.testing.assert_allclose([np.hypot(*travel[:2]), travel[2]], [0.2, 0.02], atol=0.003)


def test_plain_video_gives_an_image_program_in_the_recordings_own_pixels(carry, click, camera_pose):
    large = [Image(cv2.resize(f.color, None, fx=4, fy=4), f.time) for f in carry]
    program = compiled(large, (4 * click[0], 4 * click[1])).program
    end = LENS.project((END - camera_pose[:3, 3]) @ camera_pose[:3, :3])
    assert (program.frame, program.stages[0].relative_to) == ("image", "support")
    np.testing.assert_allclose(np.mean(program.stages[0].terminal, 0), 4 * end, atol=12)


def test_plain_video_with_a_lens_and_a_table_gives_3d_even_if_the_phone_drifts(
    carry, click, camera_pose
):
    shifts = [np.array([[1, 0, 0.4 * i], [0, 1, 0.2 * i]]) for i in range(26)]
    frames = [
        Image(cv2.warpAffine(f.color, shift, (320, 240), borderMode=cv2.BORDER_REFLECT), f.time)
        for f, shift in zip(carry, shifts, strict=True)
    ]
    (stage,) = compiled(frames, click, Camera(camera_pose, LENS, 0.0)).program.stages
    assert np.linalg.norm(np.mean(stage.terminal, axis=0) - END) < 0.015
    assert np.mean(stage.track, axis=1)[:, 2].max() == pytest.approx(0.1, abs=0.025)


def test_a_finger_behind_a_sliding_block_is_a_push(click, camera_pose):
    path = [place(index, START + np.array([0, 0.15, 0]), 0) for index in range(24)]
    finger = np.array([0, -0.038, 0.02]), np.array([0.008, 0.008, 0.04])
    frames = [
        draw(camera_pose, [(at, HALF, RED), (at + finger[0], finger[1], SKIN)], index / RATE)
        for index, at in enumerate(path)
    ]
    contact = compiled(frames, click, Camera(camera_pose)).program.stages[0].contact
    assert contact.mode == "push"
    np.testing.assert_allclose(np.mean(contact.points, 0)[:2], [0.5, -0.13], atol=0.005)


def test_length_costs_neither_frames_held_nor_segmentation(carry, click):
    alive, most, short, long = weakref.WeakValueDictionary(), [], ByColour(), ByColour()

    def frames():
        for index in range(300):
            alive[index] = frame = replace(carry[min(index, 25)], time=index / RATE)
            most.append(len(alive))
            yield frame

    compiled(carry, click, segmenter=short)
    compiled(frames(), click, segmenter=long)
    assert max(most) < 12
    assert long.looks == short.looks


def no_depth(frames, first):
    return [
        replace(f, depth=np.where((f.color[..., 1] < 50) & (i >= first), 0, f.depth))
        for i, f in enumerate(frames)
    ]


@pytest.mark.parametrize(
    ("spoil", "kind", "frame"),
    [
        (lambda fs, pose: [replace(fs[0], time=f.time) for f in fs], "no motion", 25),
        (lambda fs, pose: plain([replace(fs[0], time=f.time) for f in fs]), "no motion", 25),
        (lambda fs, pose: no_depth(fs, 0), "no depth", 0),
        (lambda fs, pose: no_depth(fs, 9), "no depth", 10),
        (lambda fs, pose: fs[:11] + [draw(pose, [STAND], f.time) for f in fs[11:]], "lost", 12),
        (
            lambda fs, pose: fs[:5] + [replace(f, color=np.roll(f.color, 4, 0)) for f in fs[5:]],
            "camera moved",
            6,
        ),
    ],
)
def test_trouble_is_reported_with_its_frame(carry, click, camera_pose, spoil, kind, frame):
    with pytest.raises(TrackError) as caught:
        compiled(spoil(carry, camera_pose), click)
    assert (caught.value.kind, caught.value.frame) == (kind, frame)


def test_a_mask_that_jumps_to_a_resting_twin_is_reported(click, camera_pose):
    twin = (START + np.array([0, 0.16, 0]), HALF, RED)
    frames = [
        draw(camera_pose, [twin, *([(place(i), HALF, RED)] if i < 9 else [])], i / RATE)
        for i in range(14)
    ]
    with pytest.raises(TrackError, match=r"frame 10.*look-alike"):
        compiled(frames, click)


def along(*keys):
    """Straight lines through (frame, x, y, z)."""
    frames, *axes = np.transpose(keys)
    return [np.array([np.interp(index, frames, axis) for axis in axes]) for index in range(22)]


def filmed(pose, path, parts=((0, HALF, RED),), still=()):
    return [
        draw(pose, [*still, *((at + offset, *rest) for offset, *rest in parts)], index / RATE)
        for index, at in enumerate(path)
    ]


@pytest.mark.parametrize(
    ("half", "is_twin"), [(HALF, True), (np.array([0.008, 0.008, 0.09]), False)]
)
def test_with_depth_a_passing_twin_is_reported_and_a_finger_of_its_colour_is_not(
    click, camera_pose, half, is_twin
):
    ours = along((2, *START), (9, 0.5, 0, 0.03), (11, 0.5, 0, 0.03), (18, 0.5, -0.16, 0.03))
    aside, near = (0.555, 0.1, half[2]), (0.555, -0.015, 0.09)
    theirs = along((2, *aside), (8, *near), (12, *near), (18, *aside))
    frames = [
        draw(camera_pose, [(a, HALF, RED), (b, half, RED)], index / RATE)
        for index, (a, b) in enumerate(zip(ours, theirs, strict=True))
    ]
    if is_twin:
        with pytest.raises(TrackError, match="look-alike"):
            compiled(frames, click, Camera(camera_pose))
    else:
        (stage,) = compiled(frames, click, Camera(camera_pose)).program.stages
        np.testing.assert_allclose(np.mean(stage.terminal, 0), ours[-1], atol=0.004)


def test_with_depth_a_twin_that_stands_still_can_be_built_on(click, camera_pose):
    twin, end = np.array([0.5, 0.1, 0.03]), np.array([0.5, 0.1, 0.09])
    frames = filmed(camera_pose, [place(i, end) for i in range(22)], still=[(twin, HALF, RED)])
    (stage,) = compiled(frames, click, Camera(camera_pose)).program.stages
    np.testing.assert_allclose(np.mean(stage.terminal, 0), end, atol=0.004)


def with_no_depth(frames, click, pose):
    return compiled(plain(frames), click, Camera(pose, LENS, 0.0))


def tray(half, colour=RED):
    """A floor and four walls, which are in more shade."""
    shade, thin = 0.82 * np.array(colour), np.eye(3) * (half - 0.002)
    walls = [(side * thin[axis], half - thin[axis], shade) for axis in (0, 1) for side in (-1, 1)]
    return [*walls, (-thin[2], (half - thin[2]) * [0.96, 0.96, 1], colour)]


@pytest.mark.parametrize(("is_open", "shape"), [(True, "bin"), (False, "box")])
def test_with_no_depth_shading_tells_a_tray_from_a_lidded_box(click, camera_pose, is_open, shape):
    half, end = np.array([0.05, 0.055, 0.03]), np.array([0.5, 0.1, 0.03])
    parts = tray(half) if is_open else [(0, half, RED)]
    frames = filmed(camera_pose, [place(i, end) for i in range(22)], parts)
    result = with_no_depth(frames, click, camera_pose)
    (stage,) = result.program.stages
    assert result.program.entities["block"].shape == shape
    assert (np.linalg.norm(np.subtract(*stage.contact.points)) < 0.01) == is_open
    assert any("wide for the gripper" in warning for warning in result.warnings) != is_open
    np.testing.assert_allclose(np.mean(stage.terminal, 0), end, atol=0.004)


def test_with_no_depth_a_block_goes_into_a_tray_and_not_onto_it(click, camera_pose):
    middle, end = np.array([0.51, 0.1, 0.02]), np.array([0.49, 0.1, 0.034])
    still = [
        (middle + at, *rest) for at, *rest in tray(np.array([0.08, 0.07, 0.02]), (30, 60, 150))
    ]
    frames = filmed(camera_pose, [place(i, end) for i in range(22)], still=still)
    program = with_no_depth(frames, click, camera_pose).program
    assert program.entities[program.stages[0].relative_to].shape == "bin"
    np.testing.assert_allclose(np.mean(program.stages[0].terminal, 0), end, atol=0.006)


@pytest.mark.parametrize(("rise", "cause"), [(0.04, "above.*ends on"), (-0.04, "below.*starts on")])
def test_with_no_depth_a_support_that_was_not_seen_is_reported(camera_pose, rise, cause):
    path = np.array([place(i, START + np.array([0, 0.2, rise])) for i in range(22)])
    path[:, 2] += max(-rise, 0)
    click = tuple(LENS.project((path[0] - camera_pose[:3, 3]) @ camera_pose[:3, :3]))
    with pytest.raises(TrackError, match=cause) as caught:
        with_no_depth(filmed(camera_pose, path), click, camera_pose)
    assert (caught.value.kind, caught.value.frame) == ("ambiguous", 18)


def test_with_no_depth_what_ends_on_its_side_is_reported(click, camera_pose):
    tall, end = np.array([0.02, 0.02, 0.05]), np.array([0.5, 0.1, 0.0])
    frames = [
        draw(camera_pose, [(place(i, end) + 0.02 * UP, np.roll(tall, -(i > 11)), RED)], i / RATE)
        for i in range(22)
    ]
    with pytest.raises(TrackError, match="no upright"):
        with_no_depth(frames, click, camera_pose)


def test_with_no_depth_a_way_along_the_line_of_sight_is_measured_by_size(click, camera_pose):
    end = START + 0.2 * camera_pose[:3, 2] * [1, 1, 0]
    path = np.array([place(i, end, 0.08) for i in range(22)])
    track = with_no_depth(filmed(camera_pose, path), click, camera_pose).tracks["block"].mean(1)
    assert np.linalg.norm(track - path, axis=1).max() < 0.02


def test_with_no_depth_each_of_several_rests_is_placed(click, camera_pose):
    out = [place(index) for index in range(26)]
    back = np.array([0.45, -0.05, 0.03]) - START
    path = [*out, *(at + back * min(i / 18, 1) ** 2 * (i > 7) for i, at in enumerate(out[::-1]))]
    frames = filmed(camera_pose, path, still=[STAND])
    track = with_no_depth(frames, click, camera_pose).tracks["block"].mean(1)
    np.testing.assert_allclose(track[[0, 25, -1]], [START, END, START + back], atol=0.005)


@pytest.mark.parametrize("depth", [True, False])
def test_a_prompt_that_picks_only_the_lid_is_reported(click, camera_pose, depth):
    lid, half = np.array([0, 0, 0.02]), np.array([0.025, 0.03, 0.02])
    frames = filmed(camera_pose, map(place, range(22)), [(lid, half, RED), (-lid / 2, half, BLUE)])
    camera = None if depth else Camera(camera_pose, LENS, 0.0)
    with pytest.raises(TrackError, match="only a part"):
        compiled(frames if depth else plain(frames), (click[0], click[1] - 15), camera)


def test_with_no_depth_a_prompt_that_picks_only_the_front_is_reported(click, camera_pose):
    front = np.array([0.024, 0, 0]), np.array([0.002, 0.03, 0.03]), (140, 20, 20)
    frames = filmed(camera_pose, map(place, range(22)), [(0, HALF, RED), front])
    with pytest.raises(TrackError, match="only a part"):
        with_no_depth(frames, (click[0], click[1] + 10), camera_pose)


def test_a_wrong_depth_unit_is_refused(carry, click):
    with pytest.raises(InputError, match="depth's unit"):
        compiled([replace(f, depth=10 * f.depth) for f in carry], click)


@pytest.fixture
def command(tmp_path, monkeypatch, carry, camera_pose, capsys):
    write_folder(tmp_path / "demo", carry, RATE)
    np.savetxt(tmp_path / "pose.txt", camera_pose)
    np.savetxt(tmp_path / "inverse.txt", np.linalg.inv(camera_pose))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr("effect_perception.cli.compile.Sam", lambda *_: ByColour())

    def run(words):
        code = main(["compile", "demo", "-o", "out.json", "--json", *words.split()])
        return code, json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("more", ["", "--no-depth --table-z 0 --preview out.mp4"])
def test_the_command_writes_a_program_and_its_preview(command, click, more):
    code, result = command(f"--click block {click[0]} {click[1]} --calibration pose.txt {more}")
    assert (code, result["frame"], result["frames"]) == (0, "base", 26)
    terminal = effect_spec.load("out.json").stages[0].terminal
    np.testing.assert_allclose(np.mean(terminal, 0), END, atol=0.015 if more else 0.004)
    _, picture = cv2.VideoCapture(result["preview"]).read()
    assert (np.abs(picture - np.array([10, 140, 255])).max(2) < 50).sum() > 30  # The track.


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("", 2, "out.first.png"),
        ("--click block 900 10", 2, "outside the 320x240"),
        ("--click block nan 10", 2, "outside"),
        ("--click block x 10", 2, "numbers of pixels"),
        ("--box block 50 50 10 10", 2, "is empty"),
        ("--click block {} {} --shape cup vessel", 2, "prompted name"),
        ("--click block {} {} --calibration inverse.txt", 2, "inverted"),
        ("--click block {} {} --no-depth --calibration pose.txt", 2, "--table-z"),
        ("--click block {} {} -o demo/intrinsics.json", 2, "also an input"),
        ("--click block {} {} --preview demo/rgb/00003.jpg", 2, "also an input"),
        ("--click block {} {} --preview take-2.mp4", 2, "--force"),
        ("--click block {} {} -o nowhere/out.json", 2, "folder"),
        ("--click table 5 5", 1, "no object"),
        ("--click a {0} {1} --click b {0} {1}", 1, "same object"),
    ],
)
def test_a_mistake_is_named_and_keeps_the_old_program(
    command, click, tmp_path, words, status, cause
):
    (tmp_path / "out.json").write_text("old")
    (tmp_path / "take-2.mp4").write_text("another recording")
    code, result = command(words.format(*click))
    assert code == status
    assert cause in result["error"]
    assert (tmp_path / "out.json").read_text() == "old"

"""The real SAM 2.1, and CoTracker's adapter."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from effect_perception.sources import open_recording

cv2 = pytest.importorskip("cv2", reason="needs the video extra")
torch = pytest.importorskip("torch", reason="needs the sam2 extra")
from effect_perception.recording import CoTracker, Prompt, TrackError, compile_recording  # noqa: E402
from effect_perception.recording.masks import Window  # noqa: E402
from effect_perception.recording.points import lucas_kanade  # noqa: E402

STAND_IN = '''
import torch

class Online(torch.nn.Module):
    """The published calling convention. Each point moves 1 pixel a frame, seen from frame 1."""
    step = 8

    def forward(self, video, is_first_step=False, queries=None):
        assert video.dtype == torch.float32 and video.shape[2] == 3 and video.shape[1] <= 16
        if is_first_step:
            assert queries.dtype == torch.float32 and not queries[..., 0].any()
            self.start, self.done = queries[..., 1:], 0
            return None, None
        frames = torch.arange(self.done + video.shape[1])[None, :, None]
        self.done += self.step
        seen = (frames > 0).expand(1, -1, self.start.shape[1])
        return self.start[:, None] + frames[..., None], seen

def cotracker3_online(pretrained):
    return Online()
'''


@pytest.mark.parametrize("count", [2, 7, 8, 9, 16, 17, 25])
def test_cotracker_covers_a_run_of_any_length_from_integer_pixels(tmp_path, count):
    (tmp_path / "hubconf.py").write_text(STAND_IN)
    start = np.array([[3, 4], [10, 20]])
    tracks = CoTracker(tmp_path, "cpu")([np.zeros((24, 32, 3), np.uint8)] * count, start)
    np.testing.assert_allclose(tracks.pixels, start + np.arange(count)[:, None, None])
    assert tracks.visible.all()


@pytest.mark.skipif("COTRACKER_CODE" not in os.environ, reason="needs a checkout in COTRACKER_CODE")
def test_the_adapter_runs_cotrackers_own_code():
    """With random weights, so only the calls are checked."""
    colors = list(np.random.default_rng(0).integers(0, 255, (3, 48, 64, 3), np.uint8))
    tracker = CoTracker(Path(os.environ["COTRACKER_CODE"]), "cpu", pretrained=False)
    tracks = tracker(colors, np.array([[30, 20]]))
    assert tracks.pixels.shape == (3, 1, 2)
    assert np.abs(tracks.pixels - [30, 20]).max() < 8


def test_lucas_kanade_follows_texture_and_drops_what_is_covered():
    noise = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
    colors = [np.roll(cv2.resize(noise, (160, 120)), 3 * i, axis=1) for i in range(5)]
    colors[2][60:] = 0
    tracks = lucas_kanade(colors, np.array([[50, 25], [50, 95]]))
    np.testing.assert_allclose(tracks.pixels[-1, 0], [62, 25], atol=0.2)
    assert tracks.visible[-1].tolist() == [True, False]


def labelled_disc(x):
    image = cv2.circle(np.full((240, 320, 3), 190, np.uint8), (x, 120), 30, (30, 60, 160), -1)
    return cv2.rectangle(image, (x - 12, 110), (x + 12, 130), (250, 220, 40), -1)


def test_sam_takes_the_thing_and_not_its_label_and_its_memory_stays_flat(sam):
    mask = sam.find(labelled_disc(100), Prompt(((100, 120),)), np.empty((0, 2)))
    assert mask.sum() == pytest.approx(np.pi * 30**2, rel=0.08)
    window = Window(30, 20, 230, 220)
    track = sam.track(labelled_disc(100), mask, window)
    for x in range(110, 170, 10):
        assert np.nonzero(track.look(labelled_disc(x), window))[1].mean() == pytest.approx(
            x, abs=1.5
        )
    assert len(track.session.output_dict_per_obj[0]["non_cond_frame_outputs"]) <= 4
    assert not track.session.processed_frames


def test_help_and_the_camera_side_load_nothing_heavy():
    script = (
        "import sys, effect_perception.cli; light = set(sys.modules);"
        "import effect_perception.camera, effect_perception.shapes;"
        "print({'numpy'} & light, {'torch', 'cv2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() set()\n"


def test_the_mug_ends_on_the_coaster_held_by_its_rim(sam, clips):
    frames = open_recording(clips / "mug-onto-coaster.mp4")
    program = compile_recording(frames, {"mug": Prompt(((202, 272),))}, segmenter=sam).program
    (stage,), mug = program.stages, np.array(program.entities["mug"].keypoints)
    np.testing.assert_allclose(
        np.mean(program.entities[stage.relative_to].keypoints, 0), [192, 365], atol=12
    )
    np.testing.assert_allclose(np.mean(stage.terminal, 0), [188, 326], atol=8)
    assert np.mean(stage.contact.points, 0)[1] < mug[:, 1].min() + 0.3 * np.ptp(mug[:, 1])


def test_the_jack_is_followed(sam, clips):
    frames = open_recording(clips / "jack", depth_unit=0.00025)
    result = compile_recording(frames, {"jack": Prompt(box=(100, 292, 198, 388))}, segmenter=sam)
    for sighting in result.sightings["jack"]:
        centre = result.view.project(result.tracks["jack"][sighting.frame].mean(0))
        assert np.linalg.norm(centre - sighting.patch.pixels().mean(0)) < 20
    np.testing.assert_allclose(centre, [187, 312], atol=20)
    assert {stage.contact.mode for stage in result.program.stages} == {"push"}


def test_the_shell_game_is_reported(sam, clips):
    frames = open_recording(clips / "shell-game.mp4")
    with pytest.raises(TrackError, match=r"look-alike|lost"):
        compile_recording(frames, {"cup": Prompt(((650, 420),))}, segmenter=sam)


def test_the_blocks_are_stacked_in_the_order_seen(sam, clips):
    clicks = {"near": (504, 485), "right": (792, 392), "far": (558, 320)}
    prompts = {name: Prompt((click,)) for name, click in clicks.items()}
    result = compile_recording(open_recording(clips / "stack-blocks.mp4"), prompts, segmenter=sam)
    stages = [(stage.entity, stage.relative_to) for stage in result.program.stages]
    assert stages == [("right", None), ("far", "support"), ("near", "right")]

from dataclasses import replace
from pathlib import Path

import effect_spec
import numpy as np
import pytest
from pewam_control.episode import Episode, EpisodeError
from pewam_control.policies import load_policy
from pewam_control.protocols import SetupError
from pewam_control.sim import simulate

CUP = effect_spec.load(Path(__file__).parents[3] / "examples" / "cup.json")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("episode") / "cup.npz"
    return path, simulate(CUP, load_policy("geometric"), episode=path)


def test_numpy_alone_reads_a_run(saved):
    path, result = saved
    with np.load(path, allow_pickle=False) as file:
        assert (file["version"], file["entities"].tolist()) == (1, ["cup", "saucer"])
        assert file["time"][-1] == pytest.approx(0.05 * (result.steps - 1))
        np.testing.assert_allclose(file["keypoints"][-1, 0], CUP.stages[0].terminal, atol=0.003)
        moved = np.diff(file["position"], axis=0)
        assert np.median(np.abs(moved - file["action"][:-1, :3]).max(1)) < 0.001
        assert (file["action"][file["engaged"], 6] == 1).all()
        assert np.median(file["opening"][file["engaged"]]) == pytest.approx(0.004, abs=0.001)


def test_views_and_the_program_survive_a_round_trip(saved, tmp_path):
    episode = Episode.load(saved[0])
    frames = np.random.default_rng(0).integers(0, 256, (len(episode), 4, 6, 3), dtype=np.uint8)
    replace(episode, joints=None, views={"wrist é": frames}).save(tmp_path / "copy.npz")
    copy = Episode.load(tmp_path / "copy.npz")
    assert (copy.program, copy.joints) == (CUP, None)
    np.testing.assert_array_equal(copy.views["wrist é"], frames)
    np.testing.assert_array_equal(copy.rotation, episode.rotation)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("version", lambda _: 2, "version 2"),
        ("format", lambda _: "other", "not an episode"),
        ("program", lambda _: "{", "not JSON"),
        ("entities", lambda names: names[::-1], "in order"),
        ("action", lambda array: array[:, :6], r"'action' has shape \(\d+, 6\)"),
        ("position", lambda array: array * np.nan, "finite"),
        ("rotation", lambda array: -array, "right-handed"),
        ("time", lambda array: array[::-1], "increase"),
        ("stage", lambda array: array + 1, "0 to 0"),
        ("opening", lambda array: array.astype(object), "cannot read"),
        ("opening", None, "lacks"),
    ],
)
def test_a_bad_episode_is_refused_with_its_cause(saved, tmp_path, name, change, message):
    with np.load(saved[0]) as file:
        arrays = dict(file)
    if change:
        arrays[name] = change(arrays[name])
    else:
        del arrays[name]
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(EpisodeError, match=message):
        Episode.load(tmp_path / "bad.npz")


def test_a_cut_off_file_is_refused(saved, tmp_path):
    (tmp_path / "cut.npz").write_bytes(saved[0].read_bytes()[:2000])
    with pytest.raises(EpisodeError, match="cannot read"):
        Episode.load(tmp_path / "cut.npz")


def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch):
    def disk_full(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "old.npz").write_bytes(b"old")
    monkeypatch.setattr(np, "savez_compressed", disk_full)
    with pytest.raises(SetupError, match="No space left"):
        Episode.load(saved[0]).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]

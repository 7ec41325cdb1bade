import json
import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from pewam_model import DivergedError, checkpoint
from pewam_model.recipes import RECIPES
from pewam_model.training.batches import Batches, Sampler
from pewam_model.training.curves import open_curves, read_curve
from pewam_model.training.optimiser import Optimiser
from pewam_model.training.run import train
from pewam_model.windows import Corpus
from tensorboard.summary.writer import event_file_writer

SMOKE = replace(RECIPES["smoke"], precision="fp32")


def two_ranks(*words):
    """As torchrun starts them, but with a store that listens on loopback alone."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore(
        "127.0.0.1", port, is_master=True, master_listen_fd=listener.detach()
    )
    shared = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    command = [sys.executable, "-m", "pewam_model", *map(str, words), "--json"]
    ranks = [
        subprocess.Popen(command, env=shared | {"RANK": r, "LOCAL_RANK": r}, stdout=subprocess.PIPE)
        for r in "01"
    ]
    try:
        return json.loads(b"".join(rank.communicate(timeout=600)[0] for rank in ranks))
    finally:
        for rank in ranks:
            rank.kill()


def test_two_ranks_match_one_at_the_same_global_batch(corpus_folder, tmp_path):
    one = train(corpus_folder, tmp_path / "one", SMOKE)
    options = ["--recipe", "smoke", "--precision", "fp32", "--no-export", "--corpus", corpus_folder]
    two = two_ranks("train", *options, "-o", tmp_path / "two")
    assert two["processes"] == 2
    assert two["validation"] == pytest.approx(one.validation, rel=1e-3)
    curves = [read_curve(tmp_path / name, "train/loss") for name in ("one", "two")]
    assert curves[1] == pytest.approx(curves[0], rel=1e-4)
    weights = [checkpoint.read(tmp_path / name / checkpoint.FILE)[0] for name in ("one", "two")]
    torch.testing.assert_close(*weights, atol=1e-3, rtol=1e-3)


def test_the_ranks_share_a_mixed_batch_evenly_and_exactly(corpus_folder):
    corpus, recipe = Corpus(corpus_folder), replace(SMOKE, batch=30, mix=0.23)
    samplers = Sampler(corpus, 0, 5000), Sampler(corpus, 5000, 9000)
    parts = [Batches(recipe, *samplers, rank, 3)[7]["noise"][:, 0] for rank in range(3)]
    assert [len(part) for part in parts] == [10, 10, 10]
    assert sorted(torch.cat(parts)) == sorted(Batches(recipe, *samplers)[7]["noise"][:, 0])


@pytest.mark.parametrize("poisoned", [14, 19])
def test_a_non_finite_loss_leaves_the_last_good_state(
    corpus_folder, tmp_path, monkeypatch, poisoned
):
    step = Optimiser.step

    def poison(self, number):
        if number == poisoned:
            next(iter(self._parameters.values())).grad.fill_(torch.nan)
        step(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(Optimiser, "step", poison)
        with pytest.raises(DivergedError, match="last good state"):
            train(corpus_folder, tmp_path, SMOKE, save_every=10)
    tensors, about = checkpoint.read(tmp_path / "state.safetensors")
    assert about["step"] == 10
    assert all(t.isfinite().all() for t in tensors.values())
    assert train(corpus_folder, tmp_path, SMOKE, save_every=10).resumed_from == 10
    assert list(read_curve(tmp_path, "train/loss")) == [10, 20, 30]


def test_a_quick_resume_is_read_after_the_run_that_it_resumes(tmp_path, monkeypatch):
    # Within one second, files are told apart by a count, in which "10" sorts before "9".
    counts = iter([9, 10])
    monkeypatch.setattr(event_file_writer._global_uid, "get", lambda: next(counts))
    for step, points in ((0, {10: 1.0, 20: 9.0}), (10, {20: 2.0, 30: 3.0})):
        with open_curves(tmp_path, step, write=True) as add:
            for at, value in points.items():
                add({"loss": value}, at)
    assert read_curve(tmp_path, "loss") == {10: 1, 20: 2, 30: 3}


def test_loader_processes_change_nothing(image_corpus, tiny_paper, tmp_path):
    recipe = replace(tiny_paper, steps=3)
    plain, ahead = (train(image_corpus, tmp_path / str(n), recipe, loaders=n) for n in (0, 1))
    assert plain.weights.read_bytes() == ahead.weights.read_bytes()

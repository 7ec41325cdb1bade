from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from pewam_bench import paper_speed
from pewam_control.episode import Episode
from pewam_model import timing
from pewam_model.recipes import RECIPES

PLACE = f"{Path(__file__).parents[1] / 'examples' / 'skills.py'}:PLACE"


def test_paired_demonstrations_differ_in_their_grasp_and_not_in_their_effect(bench):
    words = ["demonstrate", PLACE, "-o", "demos", "--episodes", 1, "--workers", 1]
    code, result = bench(*words, "--turns", 0, 15, "--image-size", 32)
    assert (code, result["saved"]) == (0, 2)
    plain, turned = map(Episode.load, sorted(Path("demos").iterdir()))
    hands = [episode.rotation[episode.engaged.argmax() - 8, :, 1] for episode in (plain, turned)]
    assert np.degrees(np.arccos(abs(hands[0] @ hands[1]))) == pytest.approx(15, abs=2)
    np.testing.assert_allclose(plain.keypoints[-1], turned.keypoints[-1], atol=0.005)
    assert plain.views["wrist"].shape == (len(plain), 32, 32, 3)
    assert "already there" in bench(*words)[1]["error"]


def test_the_tuned_path_is_a_graph_and_the_baseline_is_the_papers(monkeypatch):
    monkeypatch.setattr(paper_speed, "_THREADS", torch.get_num_threads())
    small = RECIPES["paper-small"]
    network = replace(small.network, depth=1, encoder_depth=1)
    monkeypatch.setattr(paper_speed, "RECIPE", replace(small, network=network))
    monkeypatch.setattr(timing, "_ROUNDS", 1)
    result = paper_speed.time_replan("cpu")
    paths = result["paths_ms"]
    assert result["baseline_ms"] == paths["eager fp32, 20 steps"]
    assert result["tuned_ms"] == min(paths[f"onnxruntime {p}, 1 step"] for p in ("fp32", "int8"))

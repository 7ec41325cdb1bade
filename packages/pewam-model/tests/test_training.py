import json
import shutil
from dataclasses import replace

import onnx
import pytest
import torch
from pewam_model import SHIPPED_WEIGHTS, ModelError, checkpoint
from pewam_model.cli import main
from pewam_model.recipes import RECIPES
from pewam_model.training import run
from pewam_model.training.optimiser import Optimiser

SMOKE = RECIPES["smoke"]


def test_training_lowers_the_validation_loss(corpus_folder, tmp_path):
    short = run.train(corpus_folder, tmp_path / "short", replace(SMOKE, steps=1))
    longer = run.train(corpus_folder, tmp_path / "longer", replace(SMOKE, steps=150))
    assert longer.validation["action"] < 0.7 * short.validation["action"]


def test_a_killed_run_resumes_to_the_same_weights(corpus_folder, tmp_path, monkeypatch):
    whole = run.train(corpus_folder, tmp_path / "whole", SMOKE, save_every=10)
    step = Optimiser.step

    def die_at_17(self, number):
        if number == 17:
            raise KeyboardInterrupt
        step(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(Optimiser, "step", die_at_17)
        with pytest.raises(KeyboardInterrupt):
            run.train(corpus_folder, tmp_path / "cut", SMOKE, save_every=10)
    resumed = run.train(corpus_folder, tmp_path / "cut", SMOKE, save_every=10)
    assert resumed.resumed_from == 10
    tensors = [checkpoint.read(result.weights)[0] for result in (whole, resumed)]
    torch.testing.assert_close(*tensors, atol=0, rtol=0)
    with pytest.raises(ModelError, match=r"another recipe.batch \(64, not 32\)"):
        run.train(corpus_folder, tmp_path / "cut", replace(SMOKE, batch=32))


def test_weights_that_are_no_runs_are_never_replaced(corpus_folder, tmp_path, capsys):
    weights = shutil.copyfile(SHIPPED_WEIGHTS, tmp_path / checkpoint.FILE)
    words = ["train", "--recipe", "smoke", "--steps", "1", "--no-export", "--corpus", corpus_folder]
    assert main(map(str, [*words, "--from", tmp_path, "-o", tmp_path])) == 2
    assert "would be lost" in capsys.readouterr().err
    assert weights.read_bytes() == SHIPPED_WEIGHTS.read_bytes()


def test_the_corpus_of_another_recipe_is_not_taken_up(corpus_folder, tmp_path, capsys):
    (tmp_path / "corpus").symlink_to(corpus_folder)
    words = ["train", "--recipe", "quick", "--steps", "1", "--no-export", "-o", str(tmp_path)]
    assert main(words) == 2
    assert "64 effects from seed 12345, not 2000 from 0" in capsys.readouterr().err


def test_one_command_makes_a_corpus_trains_and_exports(tmp_path, capsys):
    assert main(["train", "--recipe", "smoke", "-o", str(tmp_path), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["parity"] < 1e-4
    model = onnx.load(report["model"], load_external_data=False)
    assert {p.key: p.value for p in model.metadata_props}["pewam_contract"] == "1"
    assert not {node.op_type for node in model.graph.node} & {"If", "Loop", "Scan"}
    assert b"pewam_model/" not in model.SerializeToString()


@pytest.mark.parametrize("content", [None, b"", b"not safetensors"])
def test_a_bad_checkpoint_is_named(tmp_path, capsys, content):
    if content is not None:
        (tmp_path / "bad.safetensors").write_bytes(content)
    assert main(["export", str(tmp_path / "bad.safetensors"), "-o", str(tmp_path / "m.onnx")]) == 2
    assert "bad.safetensors is not a PEWAM checkpoint" in capsys.readouterr().err
    assert not (tmp_path / "m.onnx").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("corpus -o taken", "taken is a file"),
        ("train --recipe smoke -o taken/run", "taken is a file"),
        ("import . -o new --keep taken", "taken is a file"),
        ("train --recipe smoke -o new --mix absent", "absent is not a whole corpus"),
        ("export -o model.pt", "must end in .onnx"),
    ],
)
def test_a_bad_path_is_refused_before_any_work(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").touch()
    assert main(words.split()) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]

"""What earlier releases wrote opens whole: each value that is read is the one in the file."""

import json
import subprocess

import effect_spec
import numpy as np
import pytest
from pewam_bench.records import read_records
from pewam_control.episode import Episode
from pewam_control.policies import load_policy
from pewam_control.protocols import Settings
from pewam_control.sim import simulate
from pewam_model.checkpoint import load_network
from pewam_model.windows import Corpus
from safetensors.numpy import load_file
from workspace import ROOT

RELEASED = ROOT.parent / "shared" / "released"
if not RELEASED.is_dir():
    pytest.skip("needs earlier releases' files in ../shared/released", allow_module_level=True)


def program(path):
    assert json.loads(effect_spec.dumps(effect_spec.load(path))) == json.loads(path.read_bytes())


def episode(path):
    read = Episode.load(path)
    with np.load(path) as file:
        stored = {name: file[name] for name in set(file) - {"format", "version", "entities"}}
    assert read.program == effect_spec.loads(str(stored.pop("program")))
    for name, values in stored.items():
        view = read.views.get(name.removeprefix("view."))
        np.testing.assert_array_equal(getattr(read, name) if view is None else view, values)


def corpus(path):
    manifest = json.loads((path / "corpus.json").read_bytes())
    rows = np.fromfile(path / "windows.int16", "<i2").reshape(sum(manifest["chunks"]), -1)
    read, first = Corpus(path).read(np.arange(len(rows))), 0
    for name, shape in manifest["fields"].items():
        stored, first = rows[:, first : first + np.prod(shape)], first + np.prod(shape)
        np.testing.assert_allclose(read[name], manifest["unit"] * stored.reshape(-1, *shape), 1e-6)


def records(path):
    stored = [json.loads(line) for line in path.read_bytes().splitlines()]
    for record, fields in zip(read_records(path), stored, strict=True):
        again = json.loads(record.line())
        assert {name: again[name] for name in fields} | {"v": fields["v"]} == fields


def weights(path):
    read = load_network(path).state_dict()
    for name, array in load_file(path).items():
        np.testing.assert_array_equal(read[name.removeprefix("network.")], array)


def graph(path):
    """It is too small to succeed, so it need only drive the arm."""
    cup = effect_spec.load(ROOT / "examples" / "cup.json")
    result = simulate(cup, load_policy("pewam", path), settings=Settings(max_steps=8))
    assert (result.steps, result.failure.kind) == (8, "out of time")


OPENERS = {
    "program.json": program,
    "episode.npz": episode,
    "corpus": corpus,
    "records.jsonl": records,
    "model.safetensors": weights,
    "model.onnx": graph,
}


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_released_file_opens_whole(path):
    OPENERS[path.name](path)


@pytest.mark.parametrize("release", sorted(p.name for p in RELEASED.iterdir() if p.is_dir()))
def test_a_releases_own_model_still_loads_and_moves_the_cup(release, tmp_path):
    """Its shipped weights and graph stand for a user's fine-tuned ones."""
    for name in (
        "pewam-control/src/pewam_control/models/compact.onnx",
        "pewam-model/src/pewam_model/weights/compact.safetensors",
    ):
        with (tmp_path / name.rpartition("/")[2]).open("wb") as file:
            command = ["git", "show", f"{release}:packages/{name}"]
            subprocess.run(command, stdout=file, cwd=ROOT, check=True)
    weights(tmp_path / "compact.safetensors")
    cup = effect_spec.load(ROOT / "examples" / "cup.json")
    assert simulate(cup, load_policy("pewam", tmp_path / "compact.onnx")).success

import json

import numpy as np
import pytest
from effect_perception.camera import check_calibration, fit_table, load_calibration
from effect_perception.sources import open_recording
from pewam_bench.cli import main
from pewam_bench.recordings import BENCHMARKS

pytest.importorskip("transformers", reason="needs the recordings extra")
from pewam_bench.recordings.trial import film_of


def test_reported_objects_are_not_the_development_ones():
    cells = BENCHMARKS[0].cells
    sizes = {
        film_of(cell, dev).truth(cell[:-2])[0].tobytes() for cell in cells[:2] for dev in (0, 1)
    }
    assert len(cells) >= 20
    assert len(sizes) == 4


def test_film_writes_a_recording_that_agrees_with_its_calibration(tmp_path, capfd):
    words = ["film", "-o", str(tmp_path / "demo"), "--seconds", "1", "--json"]
    assert main(words) == 0
    result = json.loads(capfd.readouterr().out)
    frames, pose = list(open_recording(tmp_path / "demo")), load_calibration(result["calibration"])
    assert len(frames) == 30
    assert check_calibration(pose, fit_table(frames[0])) == pytest.approx(0, abs=0.001)
    x, y = result["clicks"]["cup"]
    assert np.ptp([frames[0].depth[y, x], frames[-1].depth[y, x]]) > 0.005
    assert main(words) == 2


def test_one_click_gives_a_program_that_runs_from_a_moved_start(tmp_path, capfd):
    words = "run recording-rgbd --dev --cell mug-0 --policy geometric --workers 1 --json --out"
    out = tmp_path / "records.jsonl"
    assert main([*words.split(), str(out)]) == 0
    assert json.loads(capfd.readouterr().out)["successes"] == 1
    metrics = json.loads(out.read_text().splitlines()[-1])["metrics"]
    assert metrics["centre_mm"] < 3
    assert metrics["terminal_mm"] < 5


def test_a_mask_that_spreads_up_the_arm_is_taken_back():
    from pewam_bench.franka.demonstrations import compiled_program

    (stage,) = compiled_program("tray", False).stages
    assert stage.relative_to == "tray"
    np.testing.assert_allclose(np.mean(stage.terminal, 0), [0.52, 0.14, 0.045], atol=0.005)

import json
from pathlib import Path

import pytest
from pewam_bench.cli import main

GANTRY = f"{Path(__file__).parents[1] / 'examples' / 'gantry.py'}:GANTRY"


@pytest.fixture
def gantry():
    return GANTRY


@pytest.fixture
def bench(capfd, tmp_path, monkeypatch):
    """Runs `pewam-bench ... --json` in an empty folder; gives the exit code and the object."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        code = main([*map(str, arguments), "--json"])
        return code, json.loads(capfd.readouterr().out)

    return run


@pytest.fixture
def run_gantry(bench):
    def run(*arguments, episodes=2, workers=("--workers", 1)):
        return bench(
            "run", GANTRY, "--policy", "geometric", "--episodes", episodes, *workers, *arguments
        )

    return run

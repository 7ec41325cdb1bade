import subprocess
import sys
from pathlib import Path

import pytest

FULL = Path("/dev/full")


@pytest.mark.skipif(not FULL.exists(), reason="needs Linux's /dev/full")
@pytest.mark.parametrize("words", [["schema"], ["--help"], ["show", "absent.json", "--json"]])
def test_a_full_disk_behind_standard_output_gets_a_message(words):
    with FULL.open("w") as full:
        command = [sys.executable, "-m", "effect_spec", *words]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert "cannot write to standard output (No space left on device)" in done.stderr
    assert "OSError" not in done.stderr

import os
import subprocess
import sys

import pytest
from pewam_control.policies import DEFAULT_MODEL


@pytest.mark.parametrize("package", ["pewam_control", "pewam_model"])
def test_onnxruntime_keeps_no_telemetry(tmp_path, package):
    pytest.importorskip(package)
    env = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    code = f"import sys, {package}, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
    command = [sys.executable, "-c", code, DEFAULT_MODEL]
    subprocess.run(command, env=env | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())

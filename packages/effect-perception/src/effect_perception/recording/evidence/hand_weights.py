"""MediaPipe's palm and hand networks (Apache-2.0), taken from Google's own wheel on first use."""

import hashlib
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from effect_spec.outputs import write_atomically

from effect_perception.errors import InputError, require

__all__ = ["hand_weights"]

_WHEEL = "mediapipe==0.10.21 --platform manylinux_2_28_x86_64 --python-version 3.11"
"""The last release that holds the networks. It is only unpacked, and none of its code is run."""
_SHA256 = {
    "palm_detection": "1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54",
    "hand_landmark": "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
}


def _download(folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        options = f"download --quiet --no-deps --only-binary :all: {_WHEEL}".split()
        pip = [sys.executable, "-m", "pip", *options, "--dest", scratch]
        if (done := subprocess.run(pip, capture_output=True, text=True)).returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise InputError(
                f"Cannot download the hand model ({cause}). Connect once, or copy {folder} from a "
                "machine that has it."
            )
        folder.mkdir(parents=True, exist_ok=True)
        with ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            for name in _SHA256:
                network = wheel.read(f"mediapipe/modules/{name}/{name}_full.tflite")
                write_atomically(folder / f"{name}.tflite", network)


def hand_weights(folder: Path | None = None) -> list[bytes]:
    """The palm detector and the landmark network, each checked against its hash."""
    folder = folder or require("platformdirs", "sam2").user_cache_path("effect-perception")
    files = [folder / f"{name}.tflite" for name in _SHA256]
    if not all(file.is_file() for file in files):
        _download(folder)
    networks = [file.read_bytes() for file in files]
    for file, network, wanted in zip(files, networks, _SHA256.values(), strict=True):
        if hashlib.sha256(network).hexdigest() != wanted:
            raise InputError(f"{file} is not the published network. Delete it and try again.")
    return networks

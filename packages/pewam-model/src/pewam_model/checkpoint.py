"""Weights and training state as safetensors, with the network's shape in the metadata."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from pewam_model import SHIPPED_WEIGHTS, ModelError
from pewam_model.network import Network
from pewam_model.outputs import write_atomically
from pewam_model.recipes import NetworkConfig

__all__ = [
    "FILE",
    "digest",
    "find_weights",
    "load_network",
    "read",
    "read_config",
    "save_network",
]

VERSION = 1
FILE = "model.safetensors"
"""The weights' name in a run's folder or a Hugging Face repository."""
_HUB = "hf:"
_WEIGHTS = "network."


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(
            f"{path} is not a PEWAM checkpoint that can be read ({error}): give a run's folder, "
            "its .safetensors file, or `shipped`"
        ) from error


def find_weights(source: str | Path) -> Path:
    """From `shipped`, a file, a run's folder, or `hf:OWNER/NAME[@REVISION]`, which is fetched."""
    if not str(source).startswith(_HUB):
        path = SHIPPED_WEIGHTS if source == "shipped" else Path(source)
        return path / FILE if path.is_dir() else path
    import huggingface_hub

    repository, _, revision = str(source).removeprefix(_HUB).lstrip("/").partition("@")
    try:
        return Path(huggingface_hub.hf_hub_download(repository, FILE, revision=revision or None))
    except Exception as error:  # The hub's errors and its HTTP client's share no narrower base.
        raise ModelError(
            f"cannot fetch {FILE} from the Hugging Face repository {repository!r} (a private one "
            f"needs `hf auth login`): {error}"
        ) from error


def digest(path: Path) -> str:
    with _named(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def save_network(
    network: Network,
    path: Path,
    about: Mapping[str, object],
    *,
    dtype: torch.dtype = torch.float16,
    extra: Mapping[str, Tensor] | None = None,
) -> None:
    tensors = {_WEIGHTS + name: t.to(dtype) for name, t in network.state_dict().items()}
    about = {**about, "version": VERSION, "network": asdict(network.config)}
    write_atomically(path, save({**tensors, **(extra or {})}, {"pewam": json.dumps(about)}))


def _about(path: Path) -> dict[str, Any]:
    with _named(path), safe_open(path, "pt") as file:
        if "pewam" not in (metadata := file.metadata() or {}):
            raise ValueError("it holds some other kind of model")
        about: dict[str, Any] = json.loads(metadata["pewam"])
        if about["version"] != VERSION:
            raise ModelError(
                f"{path} is a version {about['version']} checkpoint: upgrade pewam-model"
            )
        return about


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Every tensor in a checkpoint, and what was said about it."""
    about = _about(path)
    with _named(path):
        return load_file(path), about


def read_config(path: Path) -> NetworkConfig:
    with _named(path):
        return NetworkConfig(**_about(path)["network"])


def load_network(path: Path) -> Network:
    tensors, _ = read(path)
    with _named(path):
        network = Network(read_config(path))
        weights = {
            k.removeprefix(_WEIGHTS): t for k, t in tensors.items() if k.startswith(_WEIGHTS)
        }
        network.load_state_dict(weights)
    return network

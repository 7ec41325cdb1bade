"""Weights and training state as safetensors, with the network's shape in the metadata."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pewam_model import ModelError
from pewam_model.network import Network
from pewam_model.recipes import NetworkConfig

__all__ = ["load_network", "read", "save_network", "write_atomically"]

VERSION = 1
_WEIGHTS = "network."


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is not a PEWAM checkpoint that can be read: {error}") from error


def write_atomically(path: Path, content: bytes) -> None:
    """A kill at any moment leaves the old file or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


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


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Every tensor in a checkpoint, and what was said about it."""
    with _named(path), safe_open(path, "pt") as file:
        about = json.loads(file.metadata()["pewam"])
        if about["version"] != VERSION:
            raise ModelError(
                f"{path} is a version {about['version']} checkpoint: upgrade pewam-model"
            )
        return {name: file.get_tensor(name) for name in file.keys()}, about  # noqa: SIM118


def load_network(path: Path) -> Network:
    tensors, about = read(path)
    with _named(path):
        network = Network(NetworkConfig(**about["network"]))
        weights = {
            k.removeprefix(_WEIGHTS): t for k, t in tensors.items() if k.startswith(_WEIGHTS)
        }
        network.load_state_dict(weights)
    return network

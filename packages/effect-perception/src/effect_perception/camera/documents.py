"""Reads the small numeric files in which calibrations and intrinsics are kept."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from effect_perception.demonstration import Array
from effect_perception.errors import InputError, require

__all__ = ["numbers", "read_document"]

_MOST_BYTES = 1 << 16


def _yaml(text: str) -> Any:
    yaml = require("yaml", "video")
    # OpenCV writes a header and a tag that are not YAML; neither carries anything.
    text = text.replace("%YAML:1.0", "").replace("!!opencv-matrix", "")
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise ValueError("it uses YAML aliases")
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def read_document(path: Path) -> Any:
    """The content of a `.npy`, JSON, YAML or plain text file of numbers."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is larger than {_MOST_BYTES >> 10} KiB")
        if path.suffix.lower() == ".npy":
            return np.array(np.load(path, mmap_mode="r", allow_pickle=False))
        if path.suffix.lower() == ".json":
            return json.loads(path.read_bytes())
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() in (".yaml", ".yml", ".calib"):
            return _yaml(text)
        body = " ".join(line.partition("#")[0] for line in text.splitlines())
        words = body.translate(str.maketrans(';[]"', "    ")).split()
        if "." not in body and any(re.fullmatch(r"-?\d+,\d+", word) for word in words):
            raise InputError(f"{path} has decimal commas. Write 0.5, not 0,5.")
        return np.array(" ".join(words).replace(",", " ").split(), dtype=float)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not JSON at line {error.lineno}, column {error.colno} ({error.msg}). JSON "
            "takes straight double quotes, and no comments, code fences or trailing commas."
        ) from error
    except (OSError, ValueError, EOFError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"Cannot read {path}: {cause}. Give a UTF-8 file named .calib, .yaml, .json or .txt, "
            "or a .npy file."
        ) from error


def numbers(value: Any) -> Array:
    """A flat array from nested lists or a `data` matrix; empty unless all are finite numbers."""
    try:
        flat = np.array(value["data"] if isinstance(value, dict) else value, dtype=float).ravel()
    except (KeyError, TypeError, ValueError, OverflowError):
        return np.empty(0)
    return flat if np.isfinite(flat).all() else np.empty(0)

"""The four-stream flow-matching model that carries out effect programs."""

import os
from pathlib import Path

__all__ = ["EXPORT_PRECISIONS", "SHIPPED_WEIGHTS", "DivergedError", "ModelError"]

# Otherwise onnxruntime keeps a device id and usage events to send to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "compact.safetensors"
EXPORT_PRECISIONS = ("fp32", "fp16", "int8")


class ModelError(Exception):
    """Bad input or set-up. The message names the cause and the fix."""


class DivergedError(ModelError):
    """Training met a loss that is not finite."""

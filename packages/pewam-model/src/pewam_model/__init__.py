"""The four-stream flow-matching model that carries out effect programs."""

from pathlib import Path

__all__ = ["EXPORT_PRECISIONS", "SHIPPED_WEIGHTS", "DivergedError", "ModelError"]

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "compact.safetensors"
EXPORT_PRECISIONS = ("fp32", "fp16", "int8")


class ModelError(Exception):
    """Bad input or set-up. The message names the cause and the fix."""


class DivergedError(ModelError):
    """Training met a loss that is not finite."""

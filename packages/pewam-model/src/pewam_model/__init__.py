"""The four-stream flow-matching model that carries out effect programs."""

from pathlib import Path

__all__ = ["SHIPPED_WEIGHTS", "ModelError"]

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "compact.safetensors"


class ModelError(Exception):
    """Bad input or set-up. The message names the cause and the fix."""

"""Runs an effect program on an arm, closed loop."""

import os

__all__: list[str] = []

# Otherwise onnxruntime keeps a device id and usage events to send to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

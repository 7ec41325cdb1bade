"""Runs an effect program on an arm, closed loop."""

import os

# Otherwise onnxruntime keeps a device id and usage events to send to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

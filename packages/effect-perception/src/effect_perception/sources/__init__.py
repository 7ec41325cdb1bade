"""Recordings on disk, read one frame at a time."""

from effect_perception.sources.folder import write_folder
from effect_perception.sources.lens import load_intrinsics
from effect_perception.sources.opening import open_recording
from effect_perception.sources.recording import Recording

__all__ = ["Recording", "load_intrinsics", "open_recording", "write_folder"]

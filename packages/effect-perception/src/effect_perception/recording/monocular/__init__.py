"""3D motion from plain video. Each rest stands on something, and that gives its distance."""

from effect_perception.recording.monocular.lifting import lift

__all__ = ["lift"]

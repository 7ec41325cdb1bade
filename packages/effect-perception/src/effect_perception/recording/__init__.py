"""From a recording of a person to a program. It needs the `sam2` extra."""

from effect_perception.errors import require

require("cv2", "sam2")

from effect_perception.recording.evidence.masks import Segmenter  # noqa: E402
from effect_perception.recording.evidence.points import CoTracker  # noqa: E402
from effect_perception.recording.evidence.sam import Sam  # noqa: E402
from effect_perception.recording.pipeline import Compiled, compile_recording  # noqa: E402
from effect_perception.recording.problems import TrackError  # noqa: E402
from effect_perception.recording.prompts import Prompt  # noqa: E402
from effect_perception.recording.viewpoint import Camera  # noqa: E402

__all__ = [
    "Camera",
    "CoTracker",
    "Compiled",
    "Prompt",
    "Sam",
    "Segmenter",
    "TrackError",
    "compile_recording",
]

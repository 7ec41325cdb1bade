"""How a recording can fail to give a program."""

from effect_perception.demonstration import CompileError
from effect_perception.recording.evidence.sightings import Evidence

__all__ = ["TrackError"]


class TrackError(CompileError):
    """The recording cannot be trusted from `frame` on.

    `kind` is "lost", "ambiguous", "no depth", "no motion" or "no object".
    """

    def __init__(self, kind: str, frame: int, entity: str | None, text: str) -> None:
        super().__init__(f"frame {frame}: {text}")
        self.kind, self.frame, self.entity = kind, frame, entity
        self.evidence: Evidence | None = None
        """The masks so far, for a preview."""

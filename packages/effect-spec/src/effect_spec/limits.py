"""The format's name, its version and the limits past which a program is refused."""

__all__ = [
    "FORMAT",
    "MAX_APPEARANCE_CHARS",
    "MAX_BYTES",
    "MAX_DEPTH",
    "MAX_DRIFT",
    "MAX_DWELL_S",
    "MAX_ENTITIES",
    "MAX_FRAMES",
    "MAX_METRES",
    "MAX_NAME_CHARS",
    "MAX_PARTS",
    "MAX_PIXELS",
    "MAX_STAGES",
    "MIN_LENGTH",
    "VERSION",
]

FORMAT = "effect-program"
VERSION = 2
"""The newest that can be read."""

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 32
"""Levels of nesting in one `extensions` or `appearance` object."""
MAX_ENTITIES = 256
MAX_PARTS = 64
"""Parts of one entity."""
MAX_STAGES = 1000
MAX_FRAMES = 50_000
"""Track frames, over all stages."""
MAX_DRIFT = 256
"""Points in one contact's drift."""
MAX_NAME_CHARS = 200
MAX_APPEARANCE_CHARS = 16_384
MAX_METRES = 10.0
"""No arm reaches this far, so a larger coordinate is in another unit."""
MAX_PIXELS = 100_000.0
MAX_DWELL_S = 3600.0
MIN_LENGTH = 1e-4
"""The thinnest side of a box, in metres."""

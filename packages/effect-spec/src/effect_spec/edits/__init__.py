"""Edits. Each takes a valid program and returns a new valid one, or raises `EditError`.

Lengths are in the program's frame. Turns are degrees, counter-clockwise seen from above.
`stage` counts from 0, or back from -1, the last.
"""

from .contact import move_contact, rotate_contact
from .reversal import reverse
from .sequence import chain, select_stages
from .terminal import shift_terminal, turn_terminal
from .whole import drop_track, transform

__all__ = [
    "chain",
    "drop_track",
    "move_contact",
    "reverse",
    "rotate_contact",
    "select_stages",
    "shift_terminal",
    "transform",
    "turn_terminal",
]

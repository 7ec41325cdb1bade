"""Finds a program's entities in calibrated RGB-D views and follows them. It needs no torch."""

from effect_perception.live.estimate import Estimate
from effect_perception.live.tracker import Tracker
from effect_perception.live.values import (
    Click,
    FindError,
    Gripper,
    Patience,
    Trouble,
    View,
)

__all__ = [
    "Click",
    "Estimate",
    "FindError",
    "Gripper",
    "Patience",
    "Tracker",
    "Trouble",
    "View",
]

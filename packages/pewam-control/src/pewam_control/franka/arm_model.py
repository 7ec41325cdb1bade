"""Which arm is connected. An FR3 and a Panda have the same links, and differ in their ranges."""

import re
from typing import NamedTuple

import numpy as np

from pewam_control.geometry import Array

__all__ = ["EITHER", "FR3", "PANDA", "ArmModel", "identify"]


class ArmModel(NamedTuple):
    name: str
    low: Array
    """With `high`, each joint's range in radians."""
    high: Array

    def room(self, joints: Array) -> Array:
        """Each joint's distance from its nearer limit."""
        return np.asarray(np.minimum(joints - self.low, self.high - joints))


FR3 = ArmModel(
    "FR3",
    np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159]),
    np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159]),
)
PANDA = ArmModel(
    "Panda",
    np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973]),
    np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973]),
)
EITHER = ArmModel("FR3 or Panda", np.maximum(FR3.low, PANDA.low), np.minimum(FR3.high, PANDA.high))


def identify(urdf: str, build: str) -> ArmModel:
    """From the URDF that newer robots send, or else the version of the franky that it accepted.

    libfranka speaks to Pandas alone before 0.10, and to FR3s alone from then on.
    """
    if re.search(r'<robot\s[^>]*name="fr3', urdf):
        return FR3
    if found := re.search(r"libfranka\.0\.(\d+)", build):
        return PANDA if int(found[1]) < 10 else FR3
    return EITHER

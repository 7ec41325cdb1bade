"""What the tracker believes about one entity."""

from dataclasses import dataclass
from typing import Literal

from effect_perception.demonstration import Array
from effect_perception.live.grasp import Grasp
from effect_perception.live.values import Gripper

__all__ = ["Estimate", "Status"]

Status = Literal["seen", "held", "hidden", "lost"]
"""`held` is out of sight in the hand, `hidden` out of sight elsewhere. `lost` means that the
cameras see through the place where it should be."""


@dataclass(frozen=True)
class Estimate:
    """It never changes, so another thread may keep it."""

    keypoints: Array
    """(8, 3), in the program's corner order."""
    status: Status
    age_s: float
    """The time since the last frame that showed it."""
    grasp: Grasp | None = None
    """Set while the gripper holds it, whether or not it is seen."""

    def keypoints_with(self, gripper: Gripper) -> Array:
        """The keypoints a moment later, with the hand there: what it holds goes with it."""
        if self.grasp and gripper.squeezing:
            return self.grasp.pose(gripper).keypoints()
        return self.keypoints

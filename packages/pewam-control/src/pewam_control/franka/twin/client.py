"""Starts the protocol simulator and asks it for what the protocol does not carry."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import effect_spec
import numpy as np

from pewam_control.franka.child import Child
from pewam_control.franka.library import require_simulator
from pewam_control.geometry import Array

__all__ = ["Twin"]

_READY = (0.0, -0.39, 0.0, -2.55, 0.0, 2.16, np.pi / 4)


class Twin(Child):
    """franky-sim with a base-frame program's entities. Make it inside `private_network`.

    `call` reaches the public methods of `server.Server`. With `real_time` off, it steps as fast as
    the arm's controller answers. `gripper_delay` is the seconds before the fingers act.
    """

    def __init__(
        self,
        program: effect_spec.Program,
        *,
        offsets: Mapping[str, Array] | None = None,
        joints: Sequence[float] = _READY,
        real_time: bool = True,
        gripper_delay: float = 0.0,
    ) -> None:
        require_simulator()
        super().__init__("pewam_control.franka.twin.server")
        self.program = program
        self.scene: dict[str, Any] = {
            "program": effect_spec.to_dict(program),
            "offsets": dict(offsets or {name: np.zeros(3) for name in program.entities}),
        }
        pace = {"real_time": real_time, "gripper_delay": gripper_delay}
        try:
            self.address: str = self.call("start", **self.scene, joints=list(joints), **pace)
        except BaseException:
            self.close()
            raise

    def keypoints(self) -> dict[str, Array]:
        """The true ones."""
        return dict(zip(self.program.entities, np.array(self.call("keypoints")), strict=True))

    def wait(self, seconds: float) -> None:
        """By the simulator's clock."""
        self.wait_until(self.call("time") + seconds)

    def wait_until(self, moment: float) -> None:
        while (left := moment - self.call("time")) > 1e-6:
            time.sleep(max(left / 2, 0.002))

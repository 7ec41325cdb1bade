"""A whole simulated cell: a private network, franky-sim, rendered cameras and their `Cell`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from effect_spec import Program

from pewam_control.franka.cell import Cell, CellLimits
from pewam_control.franka.session import Session
from pewam_control.franka.twin.cameras import TwinCameras
from pewam_control.franka.twin.client import Twin
from pewam_control.franka.twin.network import private_network
from pewam_control.sim.depth_camera import Mount
from pewam_control.sim.judge import Verdict, judge
from pewam_control.sim.touches import Party

__all__ = ["WORKSPACE", "Rig", "simulated_cell"]

WORKSPACE = np.array([0.2, -0.45, 0.005]), np.array([0.8, 0.45, 0.55])
_STATE_AGE = 0.8
"""The one limit that is not the default. It is in wall time, and the simulator may be slowed."""


@dataclass
class Rig:
    twin: Twin
    cell: Cell
    folder: Path
    """Removed with the rig."""
    cameras: TwinCameras | None = None

    def session(self, program: Program | None = None) -> Session:
        opener = self.cameras.open if self.cameras else None
        return Session(self.cell, program or self.twin.program, opener)

    def reset(self) -> None:
        self.twin.call("reset")
        if self.cameras:
            self.cameras.unplugged = self.cameras.depth_frozen = False

    def judge(self, program: Program | None = None) -> Verdict:
        """From the simulator's true states. The program must have the twin's entities."""
        self.twin.wait(0.3)
        history = self.twin.call("history")
        keypoints, touched = np.array(history["keypoints"]), np.array(history["touched"])
        touches = [
            frozenset((Party(*one), Party(*other)) for one, other in pairs)
            for pairs in history["touches"]
        ]
        names = self.twin.program.entities
        held = np.array([[step.get(name, 0.0) for name in names] for step in history["held"]])
        return judge(program or self.twin.program, keypoints, touched, touches, held)


@contextmanager
def simulated_cell(
    program: Program,
    mounts: Mapping[str, Mount] | None = None,
    *,
    size: tuple[int, int] = (640, 480),
    seed: int = 0,
    **options: Any,
) -> Iterator[Rig]:
    """`options` are `Twin`'s. Within the block, this thread can reach nothing but loopback."""
    with ExitStack() as stack:
        stack.enter_context(private_network())
        folder = Path(stack.enter_context(TemporaryDirectory()))
        twin, cameras = stack.enter_context(closing(Twin(program, **options))), None
        if mounts:
            cameras = stack.enter_context(closing(TwinCameras(twin, mounts, size=size, seed=seed)))
        entries, limits = (
            cameras.entries(folder) if cameras else {},
            CellLimits(state_age=_STATE_AGE),
        )
        yield Rig(twin, Cell(twin.address, *WORKSPACE, entries, limits, False), folder, cameras)

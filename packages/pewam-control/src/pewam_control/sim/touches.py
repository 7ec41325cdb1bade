"""What touches what in any MuJoCo scene, gathered over the substeps of a step."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

import mujoco
import numpy as np

from pewam_control.geometry import Array

__all__ = ["HAND", "TABLE", "Party", "TouchLog", "Touches"]


class Party(NamedTuple):
    """One side of a contact."""

    kind: Literal["arm", "hand", "entity", "table"]
    name: str = ""

    def __str__(self) -> str:
        if self.kind == "entity":
            return repr(self.name)
        return f"the arm's {self.name}" if self.kind == "arm" else f"the {self.kind}"


HAND, TABLE = Party("hand"), Party("table")
Touches = frozenset[tuple[Party, Party]]
"""Pairs in contact, each in both orders."""


class TouchLog:
    """Call `sample` after each substep of the physics, and `take` after each step.

    Args:
        robot: ids of the robot's bodies, of which `hand` are the gripper's.
        owners: the entity that each geom belongs to. Any other geom is taken for the table.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        robot: Collection[int],
        hand: Collection[int],
        owners: Mapping[int, str],
    ) -> None:
        def party(geom: int) -> Party:
            body = int(model.geom_bodyid[geom])
            if body in hand:
                return HAND
            if body in robot:
                return Party("arm", model.body(body).name.rpartition("/")[2] or f"link {body}")
            return Party("entity", owners[geom]) if geom in owners else TABLE

        parties = [party(geom) for geom in range(model.ngeom)]
        self._parties = list(dict.fromkeys(parties))
        numbers = {each: number for number, each in enumerate(self._parties)}
        self._numbers = np.array([numbers[each] for each in parties])
        self._data = data
        self._pairs: list[Array] = []

    def sample(self) -> None:
        self._pairs.append(self._data.contact.geom.copy())

    def take(self) -> tuple[Touches, dict[str, float]]:
        """All that touched since the last call, and the entities that the hand did.

        Each of those has the share of the step that had passed at the hand's last touch.
        """
        if not self._pairs:
            self.sample()
        count, lengths = len(self._parties), list(map(len, self._pairs))
        codes = self._numbers[np.concatenate(self._pairs)] @ (count, 1)
        shares = np.repeat(np.arange(1, len(lengths) + 1) / len(lengths), lengths)
        self._pairs.clear()
        codes, latest = np.unique(codes[::-1], return_index=True)
        touches: set[tuple[Party, Party]] = set()
        held: dict[str, float] = {}
        for code, share in zip(codes.tolist(), shares[::-1][latest].tolist(), strict=True):
            a, b = self._parties[code // count], self._parties[code % count]
            for part, other in ((a, b), (b, a)):
                touches.add((part, other))
                if part == HAND and other.kind == "entity":
                    held[other.name] = max(share, held.get(other.name, 0.0))
        return frozenset(touches), held

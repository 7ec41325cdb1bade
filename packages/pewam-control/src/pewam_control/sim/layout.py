"""Where entities may be moved before and during a run without making the program impossible."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations

import numpy as np
from effect_spec import Entity, Keypoints, Program

from pewam_control.geometry import Array, Box, norm
from pewam_control.protocols import Limits
from pewam_control.sim.shapes import HOLLOW, ROUND, box_of, wall_of

__all__ = ["ROOM", "Layout", "support_of"]

ROOM = 0.11
"""The gap that an open hand needs beside an entity."""
_DRAWS = 96
_TURNS = np.linspace(0, 2 * np.pi, 120, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_TURNS), np.sin(_TURNS), 0 * _TURNS], 1)


@lru_cache(maxsize=1024)
def _standing(keypoints: Keypoints) -> tuple[Box, float]:
    """The box, and the height of its lowest corner."""
    box = box_of(keypoints)
    return box, float(box.keypoints()[:, 2].min())


def support_of(program: Program, poses: Mapping[str, Keypoints], name: str) -> str | None:
    """The entity that this one stands on or in; None for the table."""
    own, level = _standing(tuple(map(tuple, poses[name])))
    foot, below = np.array([*own.centre[:2], level]), {}
    for other, entity in program.entities.items():
        box, bottom = _standing(tuple(map(tuple, poses[other])))
        inside = entity.shape in HOLLOW and (own.half[:2].min() < box.half[:2].min())
        if other == name or level <= bottom + (-0.001 if inside else 0.002):
            continue
        if (np.abs((foot - box.centre) @ box.rotation) < box.half + 0.006).all():
            below[other] = bottom
    return max(below, key=below.__getitem__, default=None)


def _footprint(entity: Entity, keypoints: object) -> Array:
    """How far the entity extends along each horizontal direction, from the frame's origin."""
    box = box_of(keypoints)
    spans = np.abs(_DIRECTIONS @ box.rotation) * box.half
    across = norm(spans[:, :2]) if entity.shape in ROUND else spans[:, :2].sum(1)
    return np.asarray(_DIRECTIONS @ box.centre + across + spans[:, 2])


def _gap(a: Array, b: Array) -> Array:
    return np.asarray((-a - np.roll(b, len(_TURNS) // 2, -1)).max(-1))


class Layout:
    """Horizontal offsets of a program's entities, changed one movable group at a time."""

    def __init__(self, program: Program, limits: Limits) -> None:
        self.program, self.limits = program, limits
        self.offsets: dict[str, Array] = {name: np.zeros(3) for name in program.entities}
        poses = {name: entity.keypoints for name, entity in program.entities.items()}
        self._carriers = {
            name: entity.joint.parent if entity.joint else support_of(program, poses, name)
            for name, entity in program.entities.items()
            if entity.joint or not entity.fixed
        }
        # Each place that an entity stands in: whose offset moves it, and its keypoints there.
        places: dict[str, tuple[str | None, object]] = {n: (n, poses[n]) for n in poses}
        self._pairs = [((a, *places[a]), (b, *places[b])) for a, b in combinations(places, 2)]
        self._reached = [places[stage.entity] for stage in program.stages]
        for stage in program.stages:
            name = stage.entity
            anchor = name if program.entities[name].joint else stage.relative_to
            places[name] = (None if anchor is None else places[anchor][0], stage.terminal)
            self._reached.append(places[name])
            self._pairs += [((name, *places[name]), (b, *places[b])) for b in places if b != name]
        self._prints: dict[int, Array] = {}
        self._gaps: dict[int, float] = {}
        self._pairs_of: dict[str | None, list[int]] = defaultdict(list)
        for number, (first, second) in enumerate(self._pairs):
            for anchor in {first[1], second[1]}:
                self._pairs_of[anchor].append(number)

    def is_loose(self, name: str) -> bool:
        entity = self.program.entities[name]
        return not (entity.fixed or entity.joint)

    def group(self, name: str) -> list[str]:
        """The entity with whatever stands on it, stands in it or is jointed to it."""
        members = [name]
        for member in members:
            members += [n for n, on in self._carriers.items() if on == member and n not in members]
        return members

    def jitter(self, radius: float, rng: np.random.Generator) -> None:
        """Draw each group's offset uniformly from the part of the disc that leaves room."""
        loose = [name for name in self.program.entities if self.is_loose(name)]
        riders = {member for name in loose for member in self.group(name)[1:]}
        roots = [name for name in loose if name not in riders]
        # In the second pass, each group meets its neighbours where they now are.
        for root in 2 * [roots[i] for i in rng.permutation(len(roots))]:
            moves = _ring(rng) * radius * np.sqrt(rng.random((_DRAWS, 1))) - self.offsets[root]
            allowed = moves[self._has_room(root, moves)]
            for member in self.group(root) if len(allowed) else ():
                self.offsets[member] = self.offsets[member] + allowed[0]

    def shove(self, name: str, distance: float, rng: np.random.Generator) -> Array:
        """A move of this length that leaves room; shorter only where no direction does."""
        for share in (1.0, 0.75, 0.5, 0.25) if self.is_loose(name) else ():
            moves = _ring(rng) * distance * share
            if (allowed := self._has_room(name, moves)).any():
                return np.asarray(moves[allowed][0])
        return np.zeros(3)

    def _has_room(self, root: str, moves: Array) -> Array:
        group = self.group(root)

        def shift(anchor: str | None) -> Array:
            return (
                np.zeros(3) if anchor is None else self.offsets[anchor] + moves * (anchor in group)
            )

        allowed = np.ones(len(moves), dtype=bool)
        for anchor, keypoints in self._reached:
            if anchor in group:
                out = (np.mean(np.asarray(keypoints), 0) - self.limits.shoulder) * [1, 1, 0]
                near, far = np.array([0.36, 0.78]) * self.limits.reach
                moved = norm(out + shift(anchor))
                allowed &= (moved >= min(near, norm(out))) & (moved <= max(far, norm(out)))
        farthest = float(norm(moves).max() + 2 * norm(np.array([*self.offsets.values()])).max())
        for number in (number for member in group for number in self._pairs_of[member]):
            (a, a_anchor, a_points), (b, b_anchor, b_points) = self._pairs[number]
            if (gap := self._gaps.get(number)) is None:
                prints = self._print(a, a_points), self._print(b, b_points)
                gap = self._gaps[number] = float(_gap(*prints))
            # A group moves as one, and no move brings a distant pair near.
            if (a_anchor in group) == (b_anchor in group) or gap > ROOM + farthest + 1e-9:
                continue
            first, second = self._print(a, a_points), self._print(b, b_points)
            moved = first + (shift(a_anchor) - shift(b_anchor)) @ _DIRECTIONS.T
            if gap > -0.002:
                allowed &= _gap(moved, second) >= min(ROOM, gap)
                continue
            # One is over the other, so the smaller stays as well inside the larger as it was.
            sign, outer = (1, b) if first.mean() < second.mean() else (-1, a)
            margin = min(float((sign * (second - first)).min()), self._margin(outer))
            allowed &= (sign * (second - moved)).min(-1) >= margin
        return allowed

    def _margin(self, name: str) -> float:
        entity = self.program.entities[name]
        return (
            ROOM + wall_of(entity, box_of(entity.keypoints).half) if entity.shape in HOLLOW else 0
        )

    def _print(self, name: str, keypoints: object) -> Array:
        if id(keypoints) not in self._prints:
            self._prints[id(keypoints)] = _footprint(self.program.entities[name], keypoints)
        return self._prints[id(keypoints)]


def _ring(rng: np.random.Generator) -> Array:
    turns = rng.uniform(0, 2 * np.pi, _DRAWS)
    return np.stack([np.cos(turns), np.sin(turns), 0 * turns], 1)

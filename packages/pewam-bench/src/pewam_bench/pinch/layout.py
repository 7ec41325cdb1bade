"""Draws a table and its moves. The things are drawn once and only their places are redrawn, so
rejecting a crowded table does not favour small or low things."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pewam_bench.pinch import ranges
from pewam_bench.pinch.things import (
    Dice,
    Thing,
    draw_object,
    draw_obstacle,
    draw_place,
    draw_support,
)

__all__ = ["Layout", "Move", "draw_layout"]

_TRIES = 100
_TRIES_FOR_EACH = 30


@dataclass(frozen=True)
class Move:
    start: Thing
    end: Thing
    onto: str | None


@dataclass(frozen=True)
class Layout:
    things: tuple[Thing, ...] = ()
    moves: tuple[Move, ...] = ()
    resting: frozenset[frozenset[str]] = frozenset()
    """Pairs of which one lies on or in the other at some time."""

    def stages(self) -> Iterator[tuple[Move, list[Thing]]]:
        """Each move, with the other things as they stand during it."""
        now = {thing.name: thing for thing in self.things}
        for move in self.moves:
            yield move, [thing for name, thing in now.items() if name != move.start.name]
            now[move.end.name] = move.end

    def plus(self, thing: Thing, under: Thing | None = None) -> "Layout":
        pair = {frozenset((thing.name, under.name))} if under else set()
        return Layout((*self.things, thing), self.moves, self.resting | pair)


@dataclass(frozen=True)
class _Errand:
    """What a stage moves, before anything has a place."""

    sequel: str
    load: Thing
    stand: Thing | None
    support: Thing | None
    turn: float


_Part = _Errand | tuple[Thing, bool]
"""An errand, or an obstacle and whether it stands between the first start and end."""


def _has_room(held: Thing, other: Thing) -> bool:
    x, y, z = held.contact().mean(0)
    if other.top <= z:
        return True
    room = ranges.WRIST_ROOM if other.top > z + ranges.WRIST_HEIGHT else ranges.HAND_ROOM
    # A round thing may be held at any heading.
    if held.round:
        return other.distance(held.place) >= room + abs(complex(x, y) - held.place)
    return other.distance(complex(x, y)) >= room


def _possible(layout: Layout) -> bool:
    near, far = ranges.WORKSPACE_RADIUS

    def apart(a: Thing, b: Thing) -> bool:
        return frozenset((a.name, b.name)) not in layout.resting or a.place != b.place

    last = layout.things[-1]
    return (
        all(
            near <= abs(t.place) <= far and t.distance(0j) >= ranges.BASE_ROOM
            for t in layout.things
        )
        and all(last.gap(t) >= ranges.GAP for t in layout.things[:-1] if apart(last, t))
        and all(
            held.gap(other) >= ranges.GAP and _has_room(held, other)
            for move, others in layout.stages()
            for held in (move.start, move.end)
            for other in others
            if apart(held, other)
        )
        and all(
            a.gap(b) >= ranges.GAP
            for _, others in layout.stages()
            for i, a in enumerate(others)
            for b in others[:i]
            if apart(a, b)
        )
    )


def _reachable(move: Move) -> bool:
    a, b = move.start.place, move.end.place
    swing = cmath.phase(b / a)
    nearest = min(abs(a + (b - a) * i / 10) for i in range(11))
    return (
        ranges.TRAVEL[0] <= abs(b - a) <= ranges.TRAVEL[1]
        and nearest >= ranges.WORKSPACE_RADIUS[0] + ranges.BOW[1]
        and abs(math.degrees(move.end.heading - move.start.heading - swing))
        <= ranges.MAX_WRIST_TURN
    )


def _stacks(load: Thing, base: Thing) -> bool:
    side = min(base.size[:2])
    return side >= ranges.MIN_STACK_BASE and load.radius <= side / 2 + ranges.MAX_STACK_OVERHANG


def _draw_errands(dice: Dice, sequel: str) -> list[_Errand]:
    errands: list[_Errand] = []
    for number, kind in enumerate(["first"] if sequel == "none" else ["first", sequel], 1):
        solid = {"box": 0.65, "cylinder": 0.35}
        shapes = solid if sequel == "stack" else ranges.SHAPES
        load = draw_object(dice, f"object{number}", dice.pick(shapes))
        ending = dice.pick(ranges.ENDINGS)
        if kind == "again":
            load = errands[0].load
        if (
            kind == "first" and sequel in ("again", "stack") and ending == "bin"
        ) or kind == "stack":
            ending = "table"
        stand = support = None
        if kind == "first" and dice.chance(ranges.FROM_SHELF):
            stand = draw_support(dice, "shelf0", "stand", load)
        if ending != "table":
            support = draw_support(dice, f"{ending}{number}", ending, load)
        turn = dice.angle(ranges.TURN) if dice.chance(ranges.TURNED) else 0.0
        errands.append(_Errand(kind, load, stand, support, turn))
    if sequel == "stack" and not _stacks(errands[1].load, errands[0].load):
        return _draw_errands(dice, sequel)
    return errands


def _with_errand(dice: Dice, layout: Layout, errand: _Errand) -> Layout:
    if errand.sequel == "again":
        start = layout.moves[0].end
    else:
        start = replace(errand.load, place=draw_place(dice), heading=dice.angle(ranges.HEADING))
        if errand.stand:
            start = replace(start, z=errand.stand.top)
            layout = layout.plus(replace(errand.stand, place=start.place))
        layout = layout.plus(start, errand.stand)
    place, z, under = draw_place(dice), 0.0, None
    if errand.sequel == "stack":
        under = layout.moves[0].end
        place, z = under.place, under.top
        # Whatever the first object stands on is under the second as well.
        beneath = {frozenset((start.name, t.name)) for t in layout.things if t.place == place}
        layout = replace(layout, resting=layout.resting | beneath)
    elif errand.support:
        under = replace(errand.support, place=place)
        z = under.wall or under.top
        layout = layout.plus(under)
    end = replace(start, place=place, z=z, heading=start.heading + errand.turn)
    pair = {frozenset((start.name, under.name))} if under else set()
    move = Move(start, end, under.name if under else None)
    return Layout(layout.things, (*layout.moves, move), layout.resting | pair)


def _with_obstacle(dice: Dice, layout: Layout, obstacle: Thing, between: bool) -> Layout:
    a, b = layout.moves[0].start.place, layout.moves[0].end.place
    if between:
        aside = 1j * (b - a) / abs(b - a) * dice.between(ranges.OBSTACLE_ASIDE)
        place = a + (b - a) * dice.between(ranges.OBSTACLE_ALONG) + aside
    else:
        place = draw_place(dice, ranges.WORKSPACE_RADIUS)
    return layout.plus(replace(obstacle, place=place))


def _arrange(dice: Dice, parts: list[_Part]) -> Layout | None:
    layout = Layout()
    for part in parts:
        for _ in range(_TRIES_FOR_EACH):
            if isinstance(part, _Errand):
                grown = _with_errand(dice, layout, part)
            else:
                grown = _with_obstacle(dice, layout, *part)
            if _reachable(grown.moves[-1]) and _possible(grown):
                layout = grown
                break
        else:
            return None
    return layout


def draw_layout(dice: Dice) -> Layout:
    sequel = dice.pick(ranges.SEQUELS)
    between, anywhere = dice.pick(ranges.OBSTACLES), dice.pick(ranges.BYSTANDERS)
    while True:
        first, *later = _draw_errands(dice, sequel)
        obstacles = [
            (draw_obstacle(dice, f"obstacle{i + 1}"), i < between)
            for i in range(between + anywhere)
        ]
        parts: list[_Part] = [first, *obstacles[:between], *later, *obstacles[between:]]
        for _ in range(_TRIES):
            if layout := _arrange(dice, parts):
                return layout

"""Programs from a few numbers, in the base frame, on a table at z = 0.

`start` and `end` are the centre of the entity's underside, `size` is along its own x, y and z,
all in metres. Angles are degrees, counter-clockwise seen from above.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import atan2, ceil, dist, hypot

from .box import Box
from .edits.checks import angle, checked, vector
from .errors import EditError
from .motion import Motion, tidy
from .program import HOLLOW, ROUND, Contact, Entity, Keypoints, Point, Program, Stage
from .vectors import ZERO, Z, add, cross, scale, sub, unit

__all__ = ["DEFAULT_LIFT", "DEFAULT_SIZE", "pick_and_place", "push"]

DEFAULT_SIZE = (0.04, 0.04, 0.04)
DEFAULT_LIFT = 0.08

_AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), Z)
_WIDEST_PINCH = 0.075
"""An 8 cm gripper needs a little room on each side."""
_PINCH_DEPTH = 0.02
_FINGER_ROOM = 0.03
_WALL = 0.004
_PUSH_HEIGHT = 0.015
_PUSH_SPREAD = 0.008
_SHELF_MARGIN = 0.04
_FRAME_SPACING = 0.02


def pick_and_place(
    start: Sequence[float],
    end: Sequence[float],
    *,
    size: Sequence[float] = DEFAULT_SIZE,
    shape: str = "box",
    entity: str = "object",
    yaw: float = 0.0,
    turn: float = 0.0,
    lift: float = DEFAULT_LIFT,
) -> Program:
    """Pinch from above, rise `lift` over the higher end, cross, and lower straight down.

    It starts turned by `yaw`, and turns by `turn` more while crossing. An end above the table
    gets a fixed shelf under it.
    """
    source, target, thing = vector(start), vector(end), _entity(size, shape)
    if not 0 < lift <= 1:
        raise EditError("lift", f"cannot lift by {lift:g} m", "give metres above 0, at most 1")
    if min(source[2], target[2]) < 0:
        raise EditError("", "a z under 0 is below the table", "give heights above the table")
    first = Motion(source, scale(Z, angle(yaw)))
    last = Motion(target, scale(Z, angle(yaw) + angle(turn)))
    top = max(source[2], target[2]) + lift
    raised = [pose._replace(shift=(*pose.shift[:2], top)) for pose in (first, last)]
    track = _track(thing.keypoints, [first, *raised, last])
    entities = {entity: _placed(thing, first), **_shelves(thing, entity, source, target)}
    support = f"{entity} end shelf" if target[2] else None
    stage = Stage(entity, first.contact(_pinch(thing)), track[-1], track, support)
    return checked(Program(entities, (stage,), name=f"pick and place {entity}"))


def push(
    start: Sequence[float],
    end: Sequence[float],
    *,
    size: Sequence[float] = DEFAULT_SIZE,
    shape: str = "box",
    entity: str = "object",
    yaw: float | None = None,
) -> Program:
    """Push along the table in a straight line, low on the trailing face.

    Without a `yaw`, the entity's own x points the way that it goes.
    """
    source, target, thing = vector(start), vector(end), _entity(size, shape)
    if source[2] or target[2]:
        raise EditError("", "a push stays on the table", "leave z out, or use pick-and-place")
    if dist(source, target) < 0.001:
        raise EditError("", "the push starts where it ends", "give two different places")
    way = unit(sub(target, source))
    first = Motion(source, scale(Z, atan2(way[1], way[0]) if yaw is None else angle(yaw)))
    track = _track(thing.keypoints, [first, first._replace(shift=target)])
    contact = first.contact(_behind(thing, first.inverse().direction(way)))
    stage = Stage(entity, contact, track[-1], track)
    return checked(Program({entity: _placed(thing, first)}, (stage,), name=f"push {entity}"))


def _standing(size: Point, at: Point = ZERO) -> Keypoints:
    return tuple(map(tidy, Box(add(at, scale(Z, size[2] / 2)), _AXES, size).keypoints()))


def _entity(size: Sequence[float], shape: str) -> Entity:
    """The entity, standing on the origin."""
    sides = vector(size)
    if min(sides) < 0.001:
        problem = f"{list(sides)} is not a size"
        raise EditError("size", problem, "give three lengths in metres, each at least 0.001")
    if shape in ROUND and sides[0] != sides[1]:
        raise EditError("size", f"a {shape} is round", "give its diameter for both x and y")
    return Entity(_standing(sides), shape, min(_WALL, min(sides) / 4) if shape in HOLLOW else None)


def _placed(thing: Entity, pose: Motion) -> Entity:
    return Entity(pose.points(thing.keypoints), thing.shape, thing.wall)


def _pinch(thing: Entity) -> Contact:
    x, y, height = Box.of(thing.keypoints).size
    width, across = (x, _AXES[0]) if x < y else (y, _AXES[1])
    span = width
    if thing.wall and width - 2 * thing.wall >= _FINGER_ROOM:
        span = thing.wall
    elif width > _WIDEST_PINCH + 1e-9:
        problem = f"its narrow side, {width:g} m, is too wide for an 8 cm gripper"
        raise EditError("size", problem, f"make it at most {_WIDEST_PINCH} m, or push it")
    level = scale(Z, height - min(_PINCH_DEPTH, height / 2))
    return Contact(tuple(tidy(add(level, scale(across, d - width / 2))) for d in (0, span)))


def _behind(thing: Entity, way: Point) -> Contact:
    """A push along `way` whose line passes through the entity's centre."""
    x, y, height = Box.of(thing.keypoints).size
    reach, side = x / 2, cross(Z, way)
    if not thing.is_symmetric:
        through_x, through_y = abs(way[0]) / x, abs(way[1]) / y
        reach, side = 0.5 / max(through_x, through_y), _AXES[1 if through_x >= through_y else 0]
    middle = add(scale(way, -reach), scale(Z, min(_PUSH_HEIGHT, height / 3)))
    half = scale(side, min(_PUSH_SPREAD, x / 2, y / 2) / 2)
    return Contact((tidy(sub(middle, half)), tidy(add(middle, half))), "push")


def _track(keypoints: Keypoints, poses: list[Motion]) -> tuple[Keypoints, ...]:
    frames = [poses[0].points(keypoints)]
    for a, b in zip(poses, poses[1:]):
        shift, turn = sub(b.shift, a.shift), sub(b.turn, a.turn)
        count = ceil(max(hypot(*shift) / _FRAME_SPACING, hypot(*turn) / 0.2) - 1e-6)
        for step in range(1, count + 1):
            share = step / count
            pose = Motion(add(a.shift, scale(shift, share)), add(a.turn, scale(turn, share)))
            frames.append(pose.points(keypoints))
    return tuple(frames)


def _shelves(thing: Entity, name: str, source: Point, target: Point) -> dict[str, Entity]:
    footprint = hypot(*Box.of(thing.keypoints).size[:2])
    side = round(footprint + _SHELF_MARGIN, 3)
    ends = {"start": source, "end": target}
    raised = {label: point for label, point in ends.items() if point[2]}
    apart = (side + (side if len(raised) == 2 else footprint)) / 2
    if raised and max(abs(source[i] - target[i]) for i in range(2)) < apart:
        fix = f"put them at least {apart:.3f} m apart in x or y"
        raise EditError("", "the shelf under one end is in the way of the other", fix)
    return {
        f"{name} {label} shelf": Entity(_standing((side, side, z), (x, y, 0.0)), fixed=True)
        for label, (x, y, z) in raised.items()
    }

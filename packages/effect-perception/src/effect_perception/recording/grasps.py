"""From where a hand was seen on an entity to a grasp that a parallel gripper can make."""

from typing import NamedTuple

import numpy as np
from effect_spec import Entity
from effect_spec.program import HOLLOW, ROUND
from scipy.spatial import KDTree

from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses, unit
from effect_perception.recording.rests import Move
from effect_perception.recording.scene import Followed

__all__ = ["WIDEST", "Grasp", "grasp_of"]

WIDEST = 0.072
"""The widest pinch, which leaves an 8 cm gripper room to close in."""
_TOUCHING = 0.014
_FINGER = 0.03
_RIM_DEPTH = 0.015
_LIFT = 0.02
_LEVEL: Array = np.array([1.0, 1.0, 0.0])


class Grasp(NamedTuple):
    """With the entity where its move begins. One point is a push, and two are a pinch."""

    points: Array
    approach: Array
    was_seen: bool = True


def _hand(followed: Followed, move: Move) -> tuple[Array, Array]:
    """The hand's points that touch the entity and those that do not, early in the move."""
    poses, start = followed.poses, followed.poses[move.first]
    frames = [f for f in followed.hands if move.first <= f <= move.last]
    under_way = [f for f in frames if poses[f].distance(start) > 0.005] or frames
    own = [poses[f].to_own(followed.hands[f]) for f in under_way[:3]]
    points = np.concatenate([np.empty((0, 3)), *own])
    touching = KDTree(followed.surface).query(points)[0] < _TOUCHING
    points = start.from_own(points)
    # What it stands on comes into view as it leaves.
    above = points[:, 2] > start.centre[2] - start.reach + 0.006
    return points[touching & above], points[~touching & above]


def _approach(middle: Array, closing: Array, palm: Array) -> Array:
    """From above, unless the hand came from the side: then half way there, which arms can reach."""
    away = unit(palm.mean(0) - middle) if len(palm) > 20 else UP
    side = (away - (away @ closing) * closing) * _LEVEL
    return -unit(UP + unit(side)) if away[2] < 0.45 and np.linalg.norm(side) > 0.5 else -UP


def _on_rim(entity: Entity, start: Poses, surface: Array, touches: Array) -> Array:
    own = start.to_own(touches)[:, :2] / start.half[:2]
    # Fingers are densest where the wall is between them. Unseen, they are behind it.
    ways = unit(own) if len(own) else np.array([[0.0, 1.0]])
    best = ways[(ways @ ways.T > 0.8).sum(1).argmax()]
    way, wall = unit(ways[ways @ best > 0.6].mean(0)), entity.wall or 0.004
    height = start.half[2] - min(_RIM_DEPTH, start.half[2])
    if entity.shape == "bin":
        side = int(np.abs(way).argmax())
        outward = np.sign(way[side]) * np.eye(2)[side]
        outer = np.where(outward != 0, outward, np.clip(way / abs(way[side]), -0.5, 0.5))
        outer = outer * start.half[:2]
    else:
        radii = np.hypot(*surface[np.abs(surface[:, 2] - height) < 0.005, :2].T)
        radius = min(np.quantile(radii, 0.75), start.half[0]) if len(radii) else start.half[0]
        outward, outer = way, way * radius
    return start.from_own(np.column_stack([[outer, outer - wall * outward], [height] * 2]))


def _across(entity: Entity, start: Poses, surface: Array, touches: Array) -> Array:
    """The pinch nearest to the fingers' that fits the gripper, or else the narrowest."""
    offsets = touches - start.centre
    body = surface @ start.axes.T
    top = float(start.reach)
    wanted = np.quantile(offsets[:, 2], 0.3) if len(offsets) else top
    low = min(max(top - _FINGER, 0.01 - top), 0.0 if top < 0.01 else top)
    heights = np.linspace(low, max(top - 0.012, low), 4)
    level = np.argsort(np.abs(start.axes[2]))[:2]
    ways = unit(start.axes.T[level] * _LEVEL)
    bearings = np.angle(offsets[:, 0] + 1j * offsets[:, 1])
    if entity.shape in ROUND and start.axes[2, 2] > 0.9 and len(offsets):
        turn = np.angle(np.exp(2j * bearings).mean()) / 2
        ways = np.array([[np.cos(turn), np.sin(turn), 0]])
    extents = np.abs(ways @ start.axes) @ start.half
    found = []
    for way, extent in zip(ways, extents, strict=True):
        along = np.cross(UP, way)
        room = max(np.abs(along @ start.axes) @ start.half - 0.02, 0) * (len(ways) > 1)
        slide = np.clip(np.mean(offsets @ along), -room / 2, room / 2) if len(offsets) else 0.0
        pressed = np.mean(np.abs(offsets @ way) > extent - 0.004) if len(offsets) else 0.0
        for height in heights:
            held = (np.abs(body[:, 2] - height) < 0.008) & (np.abs(body @ along - slide) < 0.012)
            half = min(np.abs(body[held] @ way).max(), extent) if held.any() else extent
            cost = 100 * max(2 * half - WIDEST, 0) + (2 * half > WIDEST)
            cost += abs(height - wanted) + half - pressed
            middle = start.centre + slide * along + height * UP
            found.append((cost, middle + np.outer([-half, half], way)))
    return np.asarray(min(found, key=lambda item: item[0])[1])


def grasp_of(followed: Followed, move: Move) -> Grasp:
    entity, start = followed.entity, followed.poses[move.first]
    poses = followed.poses[move.first : move.last + 1]
    path = poses.centre
    touches, palm = _hand(followed, move)
    was_seen = len(touches) >= 8
    touches = touches if was_seen else touches[:0]
    points = _across(entity, start, followed.surface, touches)
    fits = np.linalg.norm(points[1] - points[0]) <= WIDEST
    own = np.abs(start.to_own(touches))
    radial = np.hypot(*own[:, :2].T) - start.half[0]
    outside = radial if entity.shape == "vessel" else (own - start.half)[:, :2].max(1)
    hollow = entity.shape in HOLLOW and start.axes[2, 2] > 0.9
    reached_in = hollow and np.sum((outside < -0.007) & (own[:, 2] < start.half[2])) >= 8
    rolled = not fits and not hollow and (poses.axes[:, :, 2] @ start.axes[:, 2]).min() < 0.8
    if (np.ptp(path[:, 2]) < _LIFT or rolled) and not reached_in:
        travel = unit((path[len(path) // 2] - path[0]) * _LEVEL)
        ahead = unit((touches - start.centre) * _LEVEL) @ travel
        if not fits or not was_seen or np.mean(ahead < -0.4) > 0.7:
            behind = (
                start.centre - travel * (start.half / (np.abs(travel @ start.axes) + 1e-9)).min()
            )
            return Grasp((behind - UP * max(float(start.reach) - 0.02, 0))[None], -UP)
    if hollow and (reached_in or not fits):
        points = _on_rim(entity, start, followed.surface, touches)
        return Grasp(points, -UP, was_seen)
    return Grasp(points, _approach(points.mean(0), unit(points[1] - points[0]), palm), was_seen)

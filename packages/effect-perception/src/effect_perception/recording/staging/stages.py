"""Writes each fitted move as one stage, or a pour as two."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from effect_spec import Contact, Stage
from effect_spec.program import ROUND
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array
from effect_perception.grasps import crowding, pinches_of
from effect_perception.paths import SPACING, join
from effect_perception.poses import UP, Poses, as_points, swing, unit
from effect_perception.recording.events import is_behind
from effect_perception.recording.fit.paths import tilts_of
from effect_perception.recording.fit.scene import Path, Rest
from effect_perception.recording.staging.holding import (
    contact_of,
    fingers_on,
    on_joint,
    pinch_of,
    push_of,
)
from effect_perception.recording.staging.things import Thing, World
from effect_perception.recording.staging.tracks import carried, nearest_twin, pushed, tipped

__all__ = ["Staging"]

_SWAY = np.radians(25)
_LOOSE = 0.04
"""The tolerance, in metres, of something that is put into a deep container."""


def _stage(name: str, contact: Contact, track: Poses) -> Stage:
    frames = tuple(map(as_points, track.keypoints()))
    return Stage(name, contact, frames[-1], frames)


def _carried_along(contact: Contact, start: Poses, end: Poses) -> Contact:
    points = end.from_own(start.to_own(np.array(contact.points)))
    approach = end.axes @ start.axes.T @ np.array(contact.approach)
    return replace(contact, points=as_points(points), approach=as_points(approach[None])[0])


class Staging:
    """Goes through the moves in order, keeping where everything is."""

    def __init__(self, world: World) -> None:
        self._world, self._scene = world, world.scene
        self._done = dict.fromkeys(world.things, 0)
        self.stages: list[Stage] = []
        self.paths: list[Path] = []
        """The path that each stage came from."""
        self.warnings: list[str] = []
        self.seen: dict[str, list[tuple[int, Poses]]] = {
            name: [(0, t.rests[0])] for name, t in world.things.items()
        }
        """Each entity's pose in some of the key frames."""
        for path in sorted(self._scene.paths, key=lambda path: path.move.middle):
            stages = list(self._stages(path))
            self.stages += stages
            self.paths += [path] * len(stages)

    def _around(self, name: str) -> list[Poses]:
        return [t.rests[self._done[key]] for key, t in self._world.things.items() if key != name]

    def _solids(self, name: str) -> list[Poses]:
        things = self._world.things.items()
        return [
            box for key, t in things if key != name for box in t.boxes(t.rests[self._done[key]])
        ]

    def _roomiest(self, name: str, container: str, start: Poses, end: Poses) -> Poses:
        """Its place in a container, eased toward the middle if it or an opening hand lacks room."""
        thing, solids = self._world.things[name], self._solids(name)
        middle = self._world.things[container].rests[self._done[container]].centre
        way, most = (middle - end.centre) * (1 - UP), min(_LOOSE / 2, 0.6 * end.half[:2].max())
        shifts = np.linspace(0, min(most, np.linalg.norm(way)), 5)

        def cost(shift: float) -> float:
            ends = join(start, replace(end, centre=end.centre + shift * unit(way)))
            pinches = pinches_of(start, thing.shape, thing.wall)
            lack = min((crowding(pinch, ends, solids) for pinch in pinches), default=0.0)
            # The walls are met on the way down, at about the height of the container's middle.
            sides = thing.outline(ends[1]) * (1 - UP) + middle * UP
            return lack + 0.1 * shift + max(0.02 - min(box.gap(sides) for box in solids), 0)

        return replace(end, centre=end.centre + min(shifts, key=cost) * unit(way))

    def _stages(self, path: Path) -> Iterator[Stage]:
        name, move = path.move.entity, path.move
        thing, seen = self._world.things[name], self._world.metric(self._scene.poses(path.placed))
        start, number = thing.rests[self._done[name]], self._done[name] + 1
        rest, is_round = self._scene.rests[name][number], thing.shape in ROUND
        # The fit's rests do not tell one side of a box from its twin. Only the path does.
        seen = replace(seen, axes=seen.axes @ seen.axes[0].T @ start.axes)
        if is_round:
            seen = replace(
                seen,
                axes=np.array([swing(start.axes[:, 2], a[:, 2]) for a in seen.axes]) @ start.axes,
            )
        end = thing.rests[number]
        if rest.how == "held":
            end = replace(end, axes=seen.axes[-1])
        elif not thing.joint:
            end = nearest_twin(end, seen.axes[-1], is_round=is_round)
        if thing.joint:
            track = self._on_joint(thing, seen, start)
            parent = self._world.things[str(thing.joint.parent)].rests[0]
            stages = [
                _stage(
                    name, on_joint(thing, track, parent, fingers_on(self._world, path, seen)), track
                )
            ]
        elif path.into:
            stages = list(self._pour(path, rest, seen, start, end))
        else:
            stages = [self._move(path, rest, seen, start, end)]
        end = thing.rests[number] = Poses.fit(stages[-1].terminal)
        between = [
            (int(k), seen[i]) for i, k in enumerate(path.views.keys) if move.first < k < move.last
        ]
        self.seen[name] += [(move.first, start), *between, (move.last, end)]
        self._done[name] = number
        yield from stages

    def _on_joint(self, thing: Thing, seen: Poses, start: Poses) -> Poses:
        joint = thing.joint
        assert joint is not None
        axis, origin = unit(np.array(joint.axis)), np.array(joint.origin)
        steps = (
            seen[:-1].turn_to(seen[1:]) if joint.type == "hinge" else np.diff(seen.centre, axis=0)
        )
        count = int(seen[:-1].distance(seen[1:]).sum() / SPACING) + 3
        moves = np.linspace(0, (steps @ axis).sum(), count)[:, None] * axis
        turns = Rotation.from_rotvec(moves * (joint.type == "hinge")).as_matrix()
        return start.moved(turns, origin, moves * (joint.type == "slide"))

    def _pinch(self, path: Path, seen: Poses, ends: Poses, closing: Array | None = None) -> Contact:
        name, fingers = path.move.entity, fingers_on(self._world, path, seen)
        around = self._solids(name)
        pinch, remark = pinch_of(self._world.things[name], ends, around, fingers, closing)
        if remark:
            self.warnings.append(
                f"frame {self._scene.keys[path.move.first].frame}: {name!r} {remark}"
            )
        return contact_of(pinch)

    def _ending(self, stage: Stage, rest: Rest, track: Poses) -> Stage:
        if rest.how == "at" and rest.support:
            self._world.carve(
                rest.support,
                self._world.things[rest.support].rests[self._done[rest.support]],
                track,
            )
        is_deep = (
            rest.how == "in" and self._world.things[str(rest.support)].rests[0].half[2] > _LOOSE / 2
        )
        tolerance = _LOOSE if is_deep else None
        return replace(
            stage, relative_to=rest.support, release=rest.how != "held", tolerance=tolerance
        )

    def _move(self, path: Path, rest: Rest, seen: Poses, start: Poses, end: Poses) -> Stage:
        name, thing = path.move.entity, self._world.things[path.move.entity]
        if rest.how == "held":
            is_tilted = (end.axes @ start.axes[2])[2] < np.cos(_SWAY)
            end = end if is_tilted else replace(end, axes=start.yaw_to(end) @ start.axes)
        elif rest.how == "in" and rest.support and not self._scene.has_depth:
            end = self._roomiest(name, rest.support, start, end)
        if path.kind == "carry":
            track = carried(seen.centre, start, end, self._around(name), lands=rest.how != "held")
        else:
            track = pushed(seen, start, end)
        # Fingers that are not behind it drag it, which a gripper does by a pinch if it can.
        dragged = fingers_on(self._world, path, seen) and not is_behind(self._scene.keys, path.move)
        if path.kind == "push" and not (
            dragged and any(pinches_of(start, thing.shape, thing.wall))
        ):
            contact = push_of(thing, track)
        else:
            over = start.turn_to(end) * (1 - UP)
            contact = self._pinch(
                path, seen, track[[0, -1]], unit(over) if np.linalg.norm(over) > 0.5 else None
            )
        return self._ending(_stage(name, contact, track), rest, track)

    def _pour(
        self, path: Path, rest: Rest, seen: Poses, start: Poses, end: Poses
    ) -> Iterator[Stage]:
        name, tilts, around = path.move.entity, tilts_of(seen), self._around(path.move.entity)
        steep = np.flatnonzero(tilts > 0.8 * tilts.max())
        stays = rest.how == "held" and steep[-1] >= len(tilts) - 2
        peak = len(tilts) - 1 if stays else int(tilts.argmax())
        over = swing(UP, seen.axes[int(tilts.argmax())] @ start.axes[2])
        there = tipped(
            seen[: peak + 1],
            start,
            replace(seen[peak], axes=over @ start.axes),
            around,
            lands=False,
        )
        contact = self._pinch(path, seen, there[[0]], unit(start.turn_to(there[-1])))
        first, last = (self._scene.keys[path.views.keys[i]].time for i in steep[[0, -1]])
        pour = replace(_stage(name, contact, there), relative_to=path.into, binding=True)
        yield replace(pour, release=False, dwell_s=round(min(last - first, 60.0), 1))
        if not stays:
            back = tipped(join(seen[peak:], end), there[-1], end, around, lands=rest.how != "held")
            yield self._ending(
                _stage(name, _carried_along(contact, start, there[-1]), back), rest, back
            )

"""An `image` program. The picture is stood up as a wall, so that the one compiler can read it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from effect_spec import Contact, Entity, Keypoints, Program
from scipy.spatial.transform import Rotation

from effect_perception.compiler import compile_program
from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses, as_points
from effect_perception.recording.evidence import Held, demonstration_of
from effect_perception.recording.grasps import Grasp
from effect_perception.recording.outlines import Outline, placed
from effect_perception.recording.rests import Move
from effect_perception.recording.scene import Followed

__all__ = ["image_program"]

_SIZE = 0.15
"""Metres that a typical entity is taken to measure, for the compiler's thresholds."""
_FACE = [1, 0, 5, 4]
"""The keypoints of a box on the wall that are an image box's, whose y runs down."""


def _on_wall(pixels: Array, metres: float) -> Array:
    return np.asarray(pixels @ np.array([[metres, 0, 0], [0, 0, -metres]]))


def _fingers(outline: Outline, move: Move) -> Array:
    """The two sides of what the hand covers as the move begins; else of the entity's top."""
    here = outline.places[move.first]
    early = [outline.covered(i) - outline.places[i, :2] for i in (move.first, move.first + 1)]
    covered = max(early, key=len) + here[:2]
    if len(covered) < 12:
        low, high = (extreme(placed(outline.hull, here), axis=0) for extreme in (np.min, np.max))
        return np.array([[x, 0.8 * low[1] + 0.2 * high[1]] for x in (low[0], high[0])])
    left, right = np.quantile(covered[:, 0], [0.05, 0.95])
    return np.array([[left - 1, covered[:, 1].mean()], [right + 1, covered[:, 1].mean()]])


def image_program(
    outlines: Mapping[str, Outline], times: Array, zoom: float, shapes: Mapping[str, str | None]
) -> tuple[Program, dict[str, Array]]:
    """The program and each entity's box in every frame, in pixels that are `zoom` times finer."""
    moved = [o for o in outlines.values() if o.moves]
    metres = _SIZE / np.median(
        [np.ptp(o.hull, axis=0).max() * np.exp(o.places[-1, 2]) for o in moved]
    )
    followed, scales, held = {}, {}, list[Held]()
    for name, outline in outlines.items():
        places, moves = outline.in_every_frame(outline.places, times), outline.frame_moves
        # The compiler's boxes are rigid. Their last size is the one that says what is on what.
        scales[name] = np.exp(places[:, 2] - places[-1, 2])
        width, height = (np.ptp(outline.hull, axis=0) + 1) * np.exp(places[-1, 2]) * metres / 2
        turns = Rotation.from_rotvec(places[:, 3:] * [0, 1, 0]).as_matrix()
        poses = Poses(_on_wall(places[:, :2], metres), turns, np.array([width, width, height]))
        entity = Entity(as_points(poses[0].keypoints()))
        followed[name] = Followed(entity, poses, np.empty((0, 3)), moves)
        for move, keys in zip(moves, outline.moves, strict=True):
            held.append((name, move, Grasp(_on_wall(_fingers(outline, keys), metres), -UP)))
    program = compile_program(demonstration_of(followed, held, times))

    def pixels(points: Array) -> Array:
        return np.asarray((points[..., ::2] * [1, -1] / metres + 0.5) * zoom - 0.5)

    def boxes(name: str, keypoints: Array) -> Array:
        centres, tracked = keypoints.mean(1, keepdims=True), followed[name].poses.centre
        nearest = np.linalg.norm(centres - tracked, axis=2).argmin(1)
        return pixels(centres + (keypoints[:, _FACE] - centres) * scales[name][nearest, None, None])

    def box(name: str, keypoints: Keypoints) -> Keypoints:
        return as_points(boxes(name, np.array([keypoints]))[0].round(1))

    stages = tuple(
        replace(
            stage,
            contact=Contact(
                as_points(pixels(np.array(stage.contact.points)).round(1)), approach=(0.0, 1.0)
            ),
            track=tuple(box(stage.entity, frame) for frame in stage.track),
            terminal=box(stage.entity, stage.terminal),
            tolerance=None,
        )
        for stage in program.stages
    )
    entities = {
        name: Entity(box(name, entity.keypoints), shapes.get(name) or "box")
        for name, entity in program.entities.items()
    }
    tracks = {}
    for name, one in followed.items():
        centres = one.poses.centre[:, None]
        corners = (one.poses.keypoints()[:, _FACE] - centres) * scales[name][:, None, None]
        tracks[name] = pixels(centres + corners)
    return Program(entities, stages, "image"), tracks

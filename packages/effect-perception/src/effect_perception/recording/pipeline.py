"""From frames and prompts to a program."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from effect_spec import Program, validate

from effect_perception.camera import Frame, Image
from effect_perception.compiler import compile_program
from effect_perception.demonstration import Array, Demonstration
from effect_perception.errors import InputError
from effect_perception.recording.discovery import Supports, is_carried
from effect_perception.recording.evidence import demonstration_of
from effect_perception.recording.flat import image_program
from effect_perception.recording.following import check_prompts, first_masks, follow, union
from effect_perception.recording.grasps import WIDEST, grasp_of
from effect_perception.recording.masks import Prompt, Segmenter
from effect_perception.recording.monocular import lift
from effect_perception.recording.outlines import follow_outline, sharpened
from effect_perception.recording.points import PointTracker, lucas_kanade
from effect_perception.recording.reading import prepared
from effect_perception.recording.rigid import RigidTrack
from effect_perception.recording.sam import Sam
from effect_perception.recording.scene import Followed, Viewpoint
from effect_perception.recording.sightings import Sighting, TrackError
from effect_perception.recording.viewpoint import Camera, viewpoint_of
from effect_perception.recording.watcher import Watcher

__all__ = ["Compiled", "compile_recording"]


@dataclass(frozen=True)
class Compiled:
    program: Program
    tracks: Mapping[str, Array]
    """Each entity's keypoints in every frame, in the program's frame."""
    sightings: Mapping[str, Sequence[Sighting]]
    view: Viewpoint | None = None
    demonstration: Demonstration | None = None
    """What the compiler was given, unless this is an `image` program."""
    warnings: tuple[str, ...] = ()
    zoom: float = 1.0
    """The recording's pixels in one of those of `sightings` and `view`."""


def _require_motion(moves: Mapping[str, Sequence[object]], times: Array) -> None:
    if not any(moves.values()):
        text = (
            f"nothing that was prompted ({', '.join(moves)}) has moved by the end. Prompt the "
            "object that the hand moves, and move it by 5 cm or more."
        )
        raise TrackError("no motion", len(times) - 1, None, text)


def _solid_program(followed: Mapping[str, Followed], view: Viewpoint, times: Array) -> Compiled:
    held = [(n, move, grasp_of(one, move)) for n, one in followed.items() for move in one.moves]
    warnings = []
    for name, move, grasp in held:
        if not grasp.was_seen:
            warnings.append(
                f"frame {move.first}: no hand was seen on {name!r}, so its contact is a guess"
            )
        if (width := np.linalg.norm(grasp.points[0] - grasp.points[-1])) > WIDEST:
            warnings.append(
                f"frame {move.first}: {name!r} is {width:.3f} m across, wide for the gripper. "
                "If it is hollow, say so with --shape"
            )
    name, move, grasp = max(held, key=lambda item: item[1].last)
    last = followed[name].poses[-1]
    aloft = len(grasp.points) == 2 and last.centre[2] - last.reach > view.table_z + 0.02
    aloft = bool(aloft) and not is_carried(name, followed, -1, view.table_z)
    if aloft:
        warnings.append(
            f"frame {move.last}: {name!r} ends with nothing under it, so the robot keeps hold. If "
            "it stands on something, prompt that too"
        )
    demo = demonstration_of(followed, held, times, name if aloft else None)
    demo = replace(demo, frame=view.frame, table_z=round(view.table_z, 4))
    tracks = {name: one.poses.keypoints() for name, one in followed.items()}
    return Compiled(compile_program(demo), tracks, {}, view, demo, tuple(warnings))


def compile_recording(
    frames: Iterable[Image],
    prompts: Mapping[str, Prompt],
    camera: Camera | None = None,
    *,
    name: str | None = None,
    segmenter: Segmenter | Callable[[], Segmenter] = Sam,
    tracker: PointTracker = lucas_kanade,
    progress: Callable[[int], object] | None = None,
) -> Compiled:
    """Reads the frames once, and keeps only a few at a time.

    Args:
        frames: `Frame`s with depth, or plain `Image`s, from a camera that stands still.
        segmenter: one to reuse, or what makes one once the input has been checked.
        progress: called with each number of frames done.

    Raises:
        InputError: for a bad prompt, calibration or recording.
        CompileError: if it shows no program. A `TrackError` also has the frame and the masks.
    """
    rest, camera = iter(frames), camera or Camera()
    if (original := next(rest, None)) is None:
        raise InputError("The recording has no frames. Record it again.")
    check_prompts(prompts, original)
    rest = prepared(chain([original], rest))
    first = next(rest)
    if not isinstance(first, Frame):
        viewpoint_of(first, camera, None)
    zoom = original.color.shape[1] / first.color.shape[1]
    shapes = {key: prompt.shape for key, prompt in prompts.items()}
    segmenter = segmenter() if callable(segmenter) else segmenter
    masks = first_masks(first, {k: p.scaled(1 / zoom) for k, p in prompts.items()}, segmenter)
    view = viewpoint_of(first, camera, union(masks.values(), next(iter(masks.values()))))
    watchers = {key: Watcher(key, first, mask, segmenter, tracker) for key, mask in masks.items()}
    sightings = {key: watcher.sightings for key, watcher in watchers.items()}
    supports = Supports(first, masks, segmenter)
    try:
        if isinstance(first, Frame) and view:
            rigid = {k: RigidTrack(k, first, mask, view, shapes[k]) for k, mask in masks.items()}
            times, last = follow(first, rest, watchers, rigid, progress)
            followed = {key: track.finish(times) for key, track in rigid.items()}
            _require_motion({key: one.moves for key, one in followed.items()}, times)
            supports.add_solids(first, last, followed, view)
            result = _solid_program(followed, view, times)
            gaps = (warning for track in rigid.values() for warning in track.warnings)
            result = replace(result, warnings=(*gaps, *result.warnings))
        else:
            times, last = follow(first, rest, watchers, {}, progress)
            outlines = {key: follow_outline(seen, times) for key, seen in sightings.items()}
            _require_motion({key: outline.moves for key, outline in outlines.items()}, times)
            supports.add_outlines(outlines, times)
            if view:
                outlines = {k: sharpened(o, last.color, segmenter) for k, o in outlines.items()}
                followed = lift(outlines, view, times, shapes, (first, last))
                result = _solid_program(followed, view, times)
            else:
                result = Compiled(*image_program(outlines, times, zoom, shapes), {})
    except TrackError as error:
        error.sightings = supports.sightings() | sightings
        raise
    entities = {}
    for key, mask in supports.masks.items():
        color = tuple((np.median(first.color[mask], axis=0) / 255).round(3).tolist())
        entities[key] = replace(result.program.entities[key], appearance={"color": color})
    program = replace(result.program, entities=entities, name=name)
    validate(program)
    return replace(result, program=program, sightings=supports.sightings() | sightings, zoom=zoom)

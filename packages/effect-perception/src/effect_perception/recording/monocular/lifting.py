"""Each entity's shape, and its pose in every frame between the rests that place it."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from effect_perception.camera import Image
from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses, unit
from effect_perception.recording.completion import box_surface
from effect_perception.recording.grasps import WIDEST
from effect_perception.recording.monocular.flight import flight
from effect_perception.recording.monocular.shading import leaves_a_part, looks_hollow
from effect_perception.recording.monocular.silhouettes import Standing
from effect_perception.recording.monocular.stacking import Stacked, stacked
from effect_perception.recording.outlines import Outline
from effect_perception.recording.scene import Followed, Viewpoint
from effect_perception.recording.sightings import only_a_part
from effect_perception.shapes import shape_of, upright

__all__ = ["lift"]


def _touched(pixels: Array, surface: Array, view: Viewpoint) -> Array:
    """The nearest of the surface's points under each pixel."""
    nearest = np.asarray(KDTree(view.project(surface)).query(pixels, list(range(1, 7)))[1])
    depths = np.linalg.norm(surface[nearest] - view.eye, axis=2)
    return np.asarray(surface[nearest[np.arange(len(nearest)), depths.argmin(1)]])


def _surface(rest: Standing) -> Array:
    """Points on it, in its own frame."""
    half = rest.half
    surface = box_surface(half).points
    if rest.form.is_round:
        corners = np.concatenate(rest.form.build(np.abs(rest.sizes)))
        radii, _, heights = corners[(corners[:, 1] == 0) & (corners[:, 0] > 0)].T
        square = np.abs(surface[:, :2]).max(1) / half[0]
        reach = np.interp(surface[:, 2] + half[2], heights, radii) * square
        surface[:, :2] = unit(surface[:, :2]) * reach[:, None]
    return surface


def _followed(
    outline: Outline, one: Stacked, view: Viewpoint, times: Array, ends: tuple[Image, Image]
) -> Followed:
    rests, frames = one.rests(view), outline.frames
    first, is_round = rests[0], rests[0].form.is_round
    keys = np.tile(np.append(first.centre, first.place[2]), (len(frames), 1))
    for move, start, end in zip(outline.moves, rests, rests[1:], strict=False):
        keys[move.last :] = np.append(end.centre, end.place[2])
        keys[move.first : move.last + 1] = flight(outline, move, start, end, view)
    # Shading can mislead, so it decides only for what is lifted and could not be held otherwise.
    needs_a_rim = 2 * first.half[:2].min() > WIDEST and np.ptp(keys[:, 2]) > 0.02
    shows_one = (
        looks_hollow(
            rests[i], ends[i].color, outline.patch(outline.rests[i]), view, is_likely=is_round
        )
        for i in (0, -1)
    )
    hollow = one.holds or (needs_a_rim and any(shows_one))
    shape = one.shape or shape_of(is_round=is_round, is_hollow=hollow)
    entity = upright(first.footprint, first.place[3], first.place[3] + 2 * first.half[2], shape)
    path, half = outline.in_every_frame(keys, times), Poses.fit(entity.keypoints).half
    poses = Poses(path[:, :3], Rotation.from_rotvec(path[:, 3:] * UP).as_matrix(), half)
    surface = _surface(first)
    hands = {
        int(frames[i]): _touched(outline.covered(i), poses[frames[i]].from_own(surface), view)
        for move in outline.moves
        for i in range(move.first, move.last + 1)
    }
    return Followed(entity, poses, surface, outline.frame_moves, hands)


def _check_whole(outlines: Mapping[str, Outline], first: Image, last: Image) -> None:
    """A mask of only a lid or a side would be taken for a flat thing in another place."""
    shape = first.color.shape[:2]
    entities = np.logical_or.reduce(
        [o.patch(i).mask(shape) for o in outlines.values() for i in (0, -1)]
    )
    for name, outline in outlines.items():
        mask = outline.patch(0).mask(shape)
        if outline.moves and leaves_a_part(first.color, last.color, mask, entities):
            raise only_a_part(name)


def lift(
    outlines: Mapping[str, Outline],
    view: Viewpoint,
    times: Array,
    shapes: Mapping[str, str | None],
    ends: tuple[Image, Image],
) -> dict[str, Followed]:
    """`ends` are the first and the last image. Raises `TrackError` if a rest cannot be placed."""
    _check_whole(outlines, *ends)
    found = stacked(outlines, view, shapes, ends[0].color)
    return {name: _followed(o, found[name], view, times, ends) for name, o in outlines.items()}

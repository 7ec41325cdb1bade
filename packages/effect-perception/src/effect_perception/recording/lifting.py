"""3D motion from plain video. Each rest stands on something, and that gives its distance."""

from collections.abc import Mapping

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses, unit
from effect_perception.recording.completion import box_surface
from effect_perception.recording.grasps import WIDEST
from effect_perception.recording.outlines import Outline, body_of
from effect_perception.recording.rests import Move
from effect_perception.recording.scene import Followed, Viewpoint
from effect_perception.recording.sightings import TrackError
from effect_perception.recording.silhouettes import Standing, solid_from_outline, stand

__all__ = ["lift"]


def _body(outline: Outline, index: int) -> Array:
    if (patch := outline.seen[index].patch) is None:
        raise ValueError("an outline keeps only the sightings that have a mask")
    return body_of(patch)


def _top(standing: Standing) -> float:
    return standing.floor + float(standing.solid.points[:, 2].max())


def _carries(below: Standing, above: Standing) -> bool:
    own = Rotation.from_rotvec(-below.place[2] * UP).apply((above.place - below.place) * [1, 1, 0])
    return bool((np.abs(own[:2]) < below.solid.points[:, :2].max(0) + 0.005).all())


def _centre(standing: Standing) -> Array:
    return np.append(standing.place[:2], (standing.floor + _top(standing)) / 2)


def _firsts(
    outlines: Mapping[str, Outline], view: Viewpoint, shapes: Mapping[str, str | None]
) -> dict[str, Standing]:
    """From the foot of the image up, so that what carries a thing is known before it."""
    found: dict[str, Standing] = {}
    bodies = {name: _body(outline, 0) for name, outline in outlines.items()}
    for name in sorted(bodies, key=lambda name: -bodies[name][:, 1].max()):
        best = solid_from_outline(bodies[name], view, view.table_z, shapes.get(name))
        for below in found.values():
            raised = solid_from_outline(bodies[name], view, _top(below), shapes.get(name))
            best = raised if _carries(below, raised) and raised.floor > best.floor else best
        found[name] = best
    return found


def _landing(was: Standing, body: Array, view: Viewpoint, others: list[Standing]) -> Standing:
    best = stand(was, body, view, view.table_z)
    for below in sorted(others, key=_top):
        raised = stand(was, body, view, _top(below))
        if _carries(below, raised) and raised.error < best.error + 1:
            best = raised
    return best


def _flight(outline: Outline, move: Move, start: Standing, end: Standing, view: Viewpoint) -> Array:
    """x, y, z and turn for each sighting of a move, near the upright plane through its ends."""
    places, a, b = outline.places[move.first : move.last + 1], _centre(start), _centre(end)
    gone = np.append(0, np.cumsum(np.linalg.norm(np.diff(places[:, :2], axis=0), axis=1) + 1e-9))
    share = (gone / gone[-1])[:, None]
    offsets = view.project(np.array([a, b])) - places[[0, -1], :2]
    rays = view.rays(places[:, :2] + (1 - share) * offsets[0] + share * offsets[1])
    # Seen edge on, that plane says nothing. Even progress along the move then decides.
    across = unit(np.cross(UP, b - a))
    weights = np.array([across, 0.15 * unit((b - a) * [1, 1, 0]), 0.03 * UP])
    slopes, gaps = rays @ weights.T, (a + share * (b - a) - view.eye) @ weights.T
    depths = (slopes * gaps).sum(1) / (slopes**2).sum(1)
    lowest = (min(a[2], b[2]) - view.eye[2]) / np.minimum(rays[:, 2], -0.02)
    path = view.eye + rays * np.minimum(depths, lowest)[:, None]
    path[0], path[-1] = a, b
    return np.hstack([path, start.place[2] + share * (end.place[2] - start.place[2])])


def _touched(pixels: Array, surface: Array, view: Viewpoint) -> Array:
    """The nearest of the surface's points under each pixel."""
    nearest = np.asarray(KDTree(view.project(surface)).query(pixels, list(range(1, 7)))[1])
    depths = np.linalg.norm(surface[nearest] - view.eye, axis=2)
    return np.asarray(surface[nearest[np.arange(len(nearest)), depths.argmin(1)]])


def _followed(
    outline: Outline, rests: list[Standing], view: Viewpoint, times: Array, shape: str | None
) -> Followed:
    first, frames = rests[0], outline.frames
    keys = np.tile(np.append(_centre(first), first.place[2]), (len(frames), 1))
    for move, start, end in zip(outline.moves, rests, rests[1:], strict=False):
        keys[move.last :] = np.append(_centre(end), end.place[2])
        keys[move.first : move.last + 1] = _flight(outline, move, start, end, view)
    if shape is None:
        # An outline does not show a hollow. What is round, too wide to span and lifted has a rim.
        wide = 2 * first.solid.points[:, 0].max() > WIDEST and np.ptp(keys[:, 2]) > 0.02
        shape = "box" if not first.solid.is_round else "vessel" if wide else "cylinder"
    entity, path = first.entity(shape), keys[np.zeros(len(times), int)]
    if len(frames) > 1:
        path = PchipInterpolator(times[frames], keys)(np.minimum(times, times[frames[-1]]))
    half = Poses.fit(entity.keypoints).half
    poses = Poses(path[:, :3], Rotation.from_rotvec(path[:, 3:] * UP).as_matrix(), half)
    surface = box_surface(half).points
    if first.solid.is_round:
        rings = first.solid.points[first.solid.points[:, 1] == 0]
        rings = rings[rings[:, 0] > 0]
        radii = np.interp(surface[:, 2] + half[2], rings[:, 2], rings[:, 0])
        square = np.abs(surface[:, :2]).max(1) / half[0]
        surface[:, :2] = unit(surface[:, :2]) * (radii * square)[:, None]
    hands = {
        int(frames[i]): _touched(outline.covered(i), poses[frames[i]].from_own(surface), view)
        for move in outline.moves
        for i in range(move.first, move.last + 1)
    }
    moves = [Move(int(frames[move.first]), int(frames[move.last])) for move in outline.moves]
    return Followed(entity, poses, surface, moves, hands)


def lift(
    outlines: Mapping[str, Outline], view: Viewpoint, times: Array, shapes: Mapping[str, str | None]
) -> dict[str, Followed]:
    rests = {name: [first] for name, first in _firsts(outlines, view, shapes).items()}
    landings = [
        (int(outline.frames[move.last]), name, rest)
        for name, outline in outlines.items()
        for move, rest in zip(outline.moves, outline.rests[1:], strict=True)
    ]
    for frame, name, rest in sorted(landings):
        others = [placed[-1] for other, placed in rests.items() if other != name]
        body = _body(outlines[name], rest)
        rests[name].append(_landing(rests[name][-1], body, view, others))
        if rests[name][-1].error > 1 + 0.03 * np.ptp(body, axis=0).max():
            text = (
                f"{name!r} does not come to rest upright and in clear view on the table or on "
                "another entity, which is all that video without depth can measure. Set it down "
                "and take the hand away, prompt what it stands on, or record with depth."
            )
            raise TrackError("lost", frame, name, text)
    return {n: _followed(o, rests[n], view, times, shapes.get(n)) for n, o in outlines.items()}

"""An entity's way from one rest to the next, where nothing under it gives its distance."""

import numpy as np

from effect_perception.demonstration import Array
from effect_perception.poses import UP, unit
from effect_perception.recording.monocular.silhouettes import Footing, Standing, edge_of, fitted
from effect_perception.recording.outlines import Outline
from effect_perception.recording.rests import Move
from effect_perception.recording.scene import Viewpoint

__all__ = ["flight"]

_ASIDE, _AHEAD, _ABOVE = 0.012, 0.08, 0.4
"""How far a hand strays from an even and straight course, in metres."""
_ROUGH = 2.2
"""How much less sure a size is in a hand than at rest."""
_MOST_MISS = 2.5


def _on_ray(ray: Array, course: Array, way: Array, view: Viewpoint, doubt: float) -> Array:
    """The likeliest point on the ray, whose length may be wrong by `doubt`."""
    level = unit(way * [1, 1, 0])
    weights = np.array([np.cross(UP, level) / _ASIDE, level / _AHEAD, UP / _ABOVE])
    length = np.linalg.norm(ray) / doubt
    slopes, gaps = (
        np.append(weights @ ray, length),
        np.append(weights @ (course - view.eye), length),
    )
    return np.asarray(view.eye + ray * (slopes @ gaps) / (slopes @ slopes))


def flight(outline: Outline, move: Move, start: Standing, end: Standing, view: Viewpoint) -> Array:
    """x, y, z and turn for each sighting of a move, near the upright plane through its ends."""
    pixels, a, b = outline.places[move.first : move.last + 1, :2], start.centre, end.centre
    gone = np.append(0, np.cumsum(np.linalg.norm(np.diff(pixels, axis=0), axis=1) + 1e-9))
    shares, offsets = gone / gone[-1], view.project(np.array([a, b])) - pixels[[0, -1]]
    turns, lowest = start.place[2] + shares * (end.place[2] - start.place[2]), min(a[2], b[2])
    path = [a]
    for index, share in enumerate(shares[1:-1], 1):
        ray, course = view.rays(pixels[index] + [1 - share, share] @ offsets), a + share * (b - a)
        point = _on_ray(ray, course, b - a, view, np.inf)
        floor = max(point[2], lowest) - start.half[2]
        guess = start._replace(place=np.array([*point[:2], turns[index], floor]))
        edge = edge_of(outline.patch(move.first + index))
        fit = fitted([guess], [edge], [Footing(floor, 0.1)], view, resize=False)
        # If it is upright and in view, its size tells its distance, even with the plane edge on.
        if fit.misses[0] < _MOST_MISS:
            ray = fit.rests[0].centre - view.eye
            point = _on_ray(ray, course, b - a, view, _ROUGH * fit.doubt)
        path.append(point if point[2] >= lowest else view.at_height(view.project(point), lowest))
    return np.column_stack([[*path, b], turns])

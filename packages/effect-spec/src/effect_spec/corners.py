"""Checks that keypoints are a box's corners in the documented order."""

from __future__ import annotations

from math import dist

from .box import Box, mean_edges
from .errors import ProgramError
from .limits import MIN_LENGTH
from .program import Keypoints, Point
from .vectors import cross, dot, lift, sub

__all__ = ["check_corners", "slack"]

_NOISE = 0.005
_SHARE = 0.15
_LEAST_PIXELS = 1e-4
_ORDER = (
    "list the corners at index 4x + 2y + z over the box's own right-handed axes: "
    "---, --+, -+-, -++, +--, +-+, ++-, +++"
)


def slack(length: float) -> float:
    """How far perceived, rounded or hand-typed data may be off over `length` metres."""
    return _NOISE + _SHARE * length


def check_corners(keypoints: Keypoints, place: str, size: Point | None = None) -> Point | None:
    """Raise unless these are the corners of a box, of `size` if that is given.

    Returns the size, or None in an image, where perspective changes it.
    """
    if len(keypoints) == 4:
        _check_image_corners(keypoints, place)
        return None
    box = Box.of(keypoints)
    errors = list(map(dist, keypoints, box.keypoints()))
    worst = max(errors)
    x, y, z = mean_edges(keypoints)
    volume = dot(cross(x, y), z)
    a, b, c = box.size
    # Noise can turn a box inside out if it is thinner than the noise.
    if min(a, b, c) > _NOISE and volume < -0.9 * a * b * c:
        raise ProgramError(place, "the corners are left-handed (mirrored)", _ORDER)
    if worst > slack((a + b + c) / 3):
        problem = f"the corners are not a box: corner {errors.index(worst)} is {worst:.3f} m off"
        raise ProgramError(place, problem, f"correct that corner, or {_ORDER}")
    if size is None:
        if min(a, b, c) < MIN_LENGTH:
            fix = f"make each side at least {MIN_LENGTH} m, and {_ORDER}"
            raise ProgramError(place, f"the box is flat ({_sides(box.size)})", fix)
    elif any(abs(now - then) > slack(then) for now, then in zip(box.size, size)):
        raise ProgramError(
            place,
            f"the box measures {_sides(box.size)} here and {_sides(size)} at the start",
            "entities are rigid: move all 8 corners together and keep their order",
        )
    return box.size


def _check_image_corners(keypoints: Keypoints, place: str) -> None:
    a, b, c, d = map(lift, keypoints)
    # In the right order both halves of the outline a, b, d, c wind the same way, whichever
    # diagonal divides it; a dented outline passes on one diagonal, a crossed one on neither.
    halves = ((a, b, d), (a, d, c)), ((b, d, c), (b, c, a))
    for pair in halves:
        first, second = (cross(sub(q, p), sub(r, p))[2] for p, q, r in pair)
        if first * second > 0 and min(abs(first), abs(second)) >= _LEAST_PIXELS:
            return
    raise ProgramError(
        place,
        "the corners cross over or enclose nothing",
        "list them at index 2x + y: [x0, y0], [x0, y1], [x1, y0], [x1, y1]",
    )


def _sides(size: Point) -> str:
    return " x ".join(f"{side:.3f}" for side in size) + " m"

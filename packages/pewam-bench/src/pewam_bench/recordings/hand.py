"""A hand of an adult's proportions, with five jointed fingers, nails, a forearm and a sleeve."""

from typing import NamedTuple

import numpy as np
from pewam_control.geometry import Array, cross, dot, norm, unit

__all__ = ["BONES", "FINGER_RADIUS", "Bone", "Grip", "bones_of", "square_to"]

FINGER_RADIUS = 0.008


class Bone(NamedTuple):
    """It runs along its own z, and its own x points out of the back of the hand."""

    radius: float
    length: float
    kind: str = "skin"
    """Or "tip", which has a nail, or "sleeve"."""


class Grip(NamedTuple):
    """A hand about the point between its thumb and its fingers."""

    centre: Array
    axes: Array
    """Columns: from thumb to fingers, from index to little finger, from fingertips to wrist."""
    gap: float
    """Between the thumb's pad and the fingers'."""
    pushing: bool = False


# In the grip's axes, in metres: the thumb, then the index to the little finger.
_WRIST = np.array([-0.035, 0.014, 0.135])
_ROOTS = np.array([[-0.036, -0.004, 0.112], *([-0.03, y, 0.128] for y in (0, 0.01, 0.02, 0.029))])
_KNUCKLES = np.array(
    [
        _ROOTS[0],
        [0.018, -0.015, 0.07],
        [0.023, 0.006, 0.07],
        [0.02, 0.026, 0.073],
        [0.012, 0.044, 0.08],
    ]
)
_TIP_OFFSETS = np.array(
    [[0, -0.004, 0], [0, -0.01, 0], [0, 0.01, -0.002], [0.004, 0.033, 0.004], [0.008, 0.058, 0.022]]
)
_LENGTHS = np.outer([0.118, 0.088, 0.096, 0.09, 0.072], [0.47, 0.3, 0.23])
_RADII = np.outer([1.2, 1, 1.02, 0.96, 0.86], [0.0098, 0.0088, FINGER_RADIUS])
_RADII[0, 0] = 0.016
_BULGES = np.array([[-1, -0.6, 0], *[[1, 0, 0.3]] * 4])
_BENDS = np.linspace(1.7, 0, 35)
_PALM_RADIUS, _FOREARM = 0.0135, 0.09

BONES = (
    *(
        Bone(_RADII.item(index), _LENGTHS.item(index), "tip" if index[1] == 2 else "skin")
        for index in np.ndindex(5, 3)
    ),
    *(Bone(_PALM_RADIUS, float(length)) for length in norm(_KNUCKLES - _ROOTS)[1:]),
    Bone(0.013, 0.042),
    *[Bone(0.019, _FOREARM)] * 3,
    Bone(0.03, 0.12),
    Bone(0.041, 0.5, "sleeve"),
)
"""Each finger's three, the palm's four, the thumb's web, the wrist's three, and the arm."""


def square_to(vector: Array, axis: Array) -> Array:
    """The direction of what is left of `vector` without its part along a unit `axis`."""
    return unit(vector - dot(vector, axis)[..., None] * axis)


def _finger(knuckle: Array, tip: Array, lengths: Array, bulge: Array) -> list[Array]:
    """Each bone's start, direction and back, with both joints bent alike to reach the tip."""
    chords = np.exp(-1j * np.outer(_BENDS, range(3))) @ lengths
    bend = np.interp(norm(tip - knuckle), np.abs(chords), _BENDS)
    ways = np.exp(-1j * bend * np.arange(3))
    ways = ways * np.exp(-1j * np.angle(ways @ lengths))
    along = unit(tip - knuckle)
    plane = np.array([along, square_to(bulge, along)])
    directions, backs = (np.column_stack([w.real, w.imag]) @ plane for w in (ways, 1j * ways))
    # The chain hangs from its tip, so that the pad is on the object even at full stretch.
    starts = tip - np.cumsum((directions * lengths[:, None])[::-1], axis=0)[::-1]
    return list(np.stack([starts, directions, backs], axis=1))


def bones_of(grip: Grip, shoulder: Array) -> tuple[Array, Array]:
    """Each bone's first end, and its rotation."""
    tips = _TIP_OFFSETS.copy()
    if grip.pushing:
        tips[0] += (-0.04, -0.03, 0.035)
    else:
        tips[:, 0] += (grip.gap / 2 + FINGER_RADIUS) * np.array([-1, 1, 1, 1, 1])
    own = [
        bone
        for finger in zip(_KNUCKLES, tips, _LENGTHS, _BULGES, strict=True)
        for bone in _finger(*finger)
    ]
    back, across = np.array([0.8, 0, 0.6]), np.array([0.0, 1, 0])
    own += [
        np.array([a, unit(b - a), back]) for a, b in zip(_ROOTS[1:], _KNUCKLES[1:], strict=True)
    ]
    web = (_ROOTS[1] + _KNUCKLES[1]) / 2
    own.append(np.array([web, unit(own[1][0] - web), -across]))

    straight = unit(_WRIST - _KNUCKLES[2])
    arm = unit(unit((shoulder - grip.centre) @ grip.axes - _WRIST) + 0.4 * straight)
    wide = square_to(across, arm)
    own += [np.array([_WRIST + side * wide, arm, cross(wide, arm)]) for side in (-0.008, 0, 0.008)]
    own += [np.array([_WRIST + at * arm, arm, cross(wide, arm)]) for at in (0.075, 0.19)]
    starts, directions, backs = (np.array(own) @ grip.axes.T).swapaxes(0, 1)
    backs = square_to(backs, directions)
    return grip.centre + starts, np.stack([backs, cross(directions, backs), directions], axis=-1)

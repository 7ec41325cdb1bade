"""States followed entities and their grasps as the compiler's input."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.interpolate import make_interp_spline

from effect_perception.demonstration import Array, Demonstration, Hand, Touch
from effect_perception.poses import Poses, unit
from effect_perception.recording.grasps import Grasp
from effect_perception.recording.rests import Move
from effect_perception.recording.scene import Followed

__all__ = ["Held", "demonstration_of"]

Held = tuple[str, Move, Grasp]


def _hand(name: str, grasp: Grasp, start: Poses, now: Poses) -> Hand:
    points = now.from_own(start.to_own(grasp.points))
    if len(points) == 1:
        return Hand((Touch(name, points[0]),))
    closing = unit(points[1] - points[0])
    touches = Touch(name, points[0], closing), Touch(name, points[1], -closing)
    return Hand(touches, pointing=now.axes @ start.axes.T @ grasp.approach)


def demonstration_of(
    followed: Mapping[str, Followed], held: Sequence[Held], times: Array, aloft: str | None = None
) -> Demonstration:
    """At a steady rate, whatever the camera's was. `aloft` is still held at the end."""
    steady = np.linspace(times[0], times[-1], len(times))
    tracks = {
        name: make_interp_spline(times, one.poses.keypoints(), k=1)(steady)
        for name, one in followed.items()
    }
    hands = [Hand()] * len(steady)
    pinched = {name for name, _, grasp in held if len(grasp.points) == 2}
    # Given no touch at all, the compiler puts a pusher where it steers best.
    for name, move, grasp in sorted((h for h in held if h[0] in pinched), key=lambda h: h[1]):
        first, last = np.searchsorted(steady, times[list(move)] - 1e-9)
        kept = name == aloft and move == followed[name].moves[-1]
        # The compiler takes a touch in the last frame to mean that the hand never let go.
        end = len(steady) if kept else min(last + 1, len(steady) - 1)
        start, poses = followed[name].poses[move.first], Poses.fit(tracks[name])
        for index in range(first, end):
            hand = _hand(name, grasp, start, poses[index])
            hands[index] = Hand(hands[index].touches + hand.touches, None, hand.pointing)
    entities = {name: one.entity for name, one in followed.items()}
    return Demonstration(entities, tracks, hands, (len(times) - 1) / (times[-1] - times[0]))

"""Chooses among the fits to an entity's outlines, and refuses if they leave its place open."""

from collections.abc import Sequence

import numpy as np

from effect_perception.demonstration import Array
from effect_perception.recording.monocular.silhouettes import Fit, Footing, Standing, fitted
from effect_perception.recording.scene import Viewpoint
from effect_perception.recording.sightings import TrackError

__all__ = ["AS_WELL", "verdict"]

_NEAR = 0.018
"""The farthest that the result may be from any reading that fits about as well."""
AS_WELL = 6.0
_AFLOAT, _AFLOAT_GAIN = 0.015, 1.5
"""It stands at another height if that moves it so far and saves this much of the cost."""


def _gap(a: Fit, b: Fit) -> float:
    return float(np.linalg.norm(a.rests[-1].centre - b.rests[-1].centre))


def _towards(rest: Standing, other: Standing, share: float) -> Standing:
    wider, _, taller = 1 + share * (other.half / rest.half - 1)
    place = rest.place + share * (other.place - rest.place) * (1, 1, 0, 1)
    return Standing(rest.form, rest.form.sized(rest.sizes, wider, taller), place)


def _compromise(best: Fit, rival: Fit) -> Fit:
    """A round thing may hide its foot. Then a height between two readings is near to both."""
    gap = _gap(best, rival)
    if gap <= _NEAR or not all(fit.rests[0].form.is_round for fit in (best, rival)):
        return best
    pairs = zip(best.rests, rival.rests, strict=True)
    return best._replace(rests=[_towards(a, b, 1 - 0.99 * _NEAR / gap) for a, b in pairs])


def verdict(
    fits: Sequence[Fit], edges: Sequence[Array], view: Viewpoint, name: str, frame: int
) -> Fit:
    """Each fit is to the entity's first outline and to that of the rest which begins at `frame`."""
    best = min(fits, key=lambda fit: fit.price)
    free = fitted(
        best.rests, edges, [best.footings[0], Footing(best.footings[1].height, 0.2)], view
    )
    if free.misses[1] > 2 + 1.5 * free.misses[0] or free.misses[0] > 8:
        text = (
            f"{name!r} is no upright box or round thing in clear view when it comes to rest, which "
            "is all that video without depth can measure. Set it down as it stood and take the "
            "hand away, or record with depth."
        )
        raise TrackError("lost", frame, name, text)
    if _gap(best, free) > _AFLOAT and best.cost - free.cost > _AFLOAT_GAIN:
        rise = free.rests[1].place[3] - best.rests[1].place[3]
        text = (
            f"by its size in the picture, {name!r} ends {abs(rise):.3f} m "
            f"{'above' if rise > 0 else 'below'} what it seems to stand on. Give a --box round "
            f"what it {'ends' if rise > 0 else 'starts'} on, check the table and the intrinsics, "
            "or record with depth."
        )
        raise TrackError("ambiguous", frame, name, text)
    rivals = [fit for fit in fits if fit.cost < best.cost + AS_WELL]
    chosen = _compromise(best, max(rivals, key=lambda fit: _gap(best, fit)))
    if (open_by := max(2 * best.doubt, *(_gap(chosen, fit) for fit in rivals))) > _NEAR:
        text = (
            f"the outline of {name!r} leaves its place open by {open_by:.3f} m. Lower the camera "
            "until its foot shows, or bring it nearer; give its --shape; or record with depth."
        )
        raise TrackError("ambiguous", frame, name, text)
    return chosen

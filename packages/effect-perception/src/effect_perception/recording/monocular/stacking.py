"""Works out what each entity stands on at each of its rests, and so where it is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from effect_spec.program import HOLLOW, ROUND

from effect_perception.demonstration import Array
from effect_perception.recording.monocular.forms import FORMS
from effect_perception.recording.monocular.shading import looks_hollow
from effect_perception.recording.monocular.silhouettes import (
    Fit,
    Footing,
    Standing,
    edge_of,
    fitted,
    starts,
)
from effect_perception.recording.monocular.verdict import AS_WELL, verdict
from effect_perception.recording.outlines import Outline
from effect_perception.recording.scene import Viewpoint

__all__ = ["Stacked", "stacked"]

_TABLE_DOUBT = 0.0005
_BOTTOM = 0.005
"""How thick a hollow thing's bottom is taken to be, and the doubt of that."""
_UNLIKELY = 9.0
"""The cost of standing in or behind something, when it looks to be on top."""
_HOPELESS = 25.0
_TURN = 3.0
"""The cost of each radian, so that a box turns as little as will do."""


@dataclass
class Stacked:
    shape: str | None
    """As the user gave it."""
    edges: list[Array]
    """Its outline at each rest."""
    firsts: list[Fit]
    """The readings of the first, the likeliest in front."""
    fits: list[Fit]
    """The likeliest of those, and then one for each rest that it has reached."""
    is_open: bool
    """Whether it is said or seen to be hollow."""
    holds: bool = False
    """Whether something has come to rest inside it."""

    @property
    def now(self) -> Standing:
        return self.fits[-1].rests[-1]

    def is_under(self, point: Array, margin: float) -> bool:
        return bool(self.now.footprint.inside(point[None])[0] > -margin)

    def rests(self, view: Viewpoint) -> list[Standing]:
        """All with the solid that the first and the last outline give."""
        first, *last = self.fits[-1].rests
        between = [
            fitted(
                [first._replace(place=f.rests[1].place)], [e], f.footings[1:], view, resize=False
            )
            for f, e in zip(self.fits[1:-1], self.edges[1:-1], strict=True)
        ]
        return [first, *(fit.rests[0] for fit in between), *last]


def _first(edge: Array, footing: Footing, shape: str | None, view: Viewpoint) -> list[Fit]:
    forms = [form for form in FORMS if shape is None or form.is_round == (shape in ROUND)]
    stands = (start for form in forms for start in starts(form, edge, view, footing.height))
    fits = sorted((fitted([s], [edge], [footing], view) for s in stands), key=lambda f: f.price)
    kept: list[Fit] = []
    for fit in fits:
        alike = (k.rests[0] for k in kept if k.rests[0].form is fit.rests[0].form)
        is_new = all(np.linalg.norm(k.centre - fit.rests[0].centre) > 0.003 for k in alike)
        if is_new and fit.cost < fits[0].cost + _HOPELESS:
            kept.append(fit)
    return kept


def _still(firsts: list[Fit]) -> Fit:
    """With one outline to go by. A mat and a saucer can have the same, and mats are commoner."""
    plain = [fit for fit in firsts if not fit.rests[0].form.hides_its_foot]
    if not plain or plain[0].price > firsts[0].price + _UNLIKELY:
        return firsts[0]
    best = plain[0]
    tops = [fit.top.height for fit in plain if fit.price < best.price + AS_WELL]
    return best._replace(top=Footing(best.top.height, max(best.top.doubt, np.ptp(tops) / 2)))


def _carriers(
    rest: Standing, others: list[Stacked], view: Viewpoint
) -> list[tuple[Footing, Stacked, bool]]:
    """Where, along the line of sight to its foot, it would be on or in another; highest first."""
    foot, found = view.project(rest.place[[0, 1, 3]]), []
    for other in others:
        inside = Footing(other.now.place[3] + _BOTTOM, _BOTTOM)
        if other.is_under(view.at_height(foot, other.fits[-1].top.height), 0.005):
            found.append((other.fits[-1].top, other, False))
        is_deep = other.shape in (None, *HOLLOW) and other.now.half[2] > 2 * _BOTTOM
        if is_deep and other.is_under(view.at_height(foot, inside.height), -rest.half[:2].min()):
            found.append((inside, other, True))
    return sorted(found, key=lambda item: (item[2] != item[1].is_open, -item[0].height))


def _stood(was: Standing, edge: Array, footing: Footing, view: Viewpoint) -> Standing:
    stands = starts(was.form, edge, view, footing.height, was)
    fits = (fitted([stand], [edge], [footing], view, resize=False) for stand in stands)
    return min(fits, key=lambda f: f.cost + _TURN * abs(f.rests[0].place[2] - was.place[2])).rests[
        0
    ]


def _landings(one: Stacked, edge: Array, footing: Footing, view: Viewpoint) -> Iterator[Fit]:
    for first in one.firsts:
        (start,) = first.rests
        turn = one.now.place[2] - one.fits[-1].rests[0].place[2]
        end = _stood(start._replace(place=start.place + turn * np.eye(4)[2]), edge, footing, view)
        yield fitted([start, end], [one.edges[0], edge], [*first.footings, footing], view)


def _land(name: str, frame: int, found: Mapping[str, Stacked], view: Viewpoint) -> None:
    one, table = found[name], Footing(view.table_z, _TABLE_DOUBT)
    edge, others = one.edges[len(one.fits)], [o for o in found.values() if o is not one]
    carriers = _carriers(_stood(one.now, edge, table, view), others, view)
    fits = [
        fit._replace(cost=fit.cost + _UNLIKELY * (rank > 0))
        for rank, footing in enumerate([*(carrier[0] for carrier in carriers), table])
        for fit in _landings(one, edge, footing, view)
    ]
    one.fits.append(verdict(fits, [one.edges[0], edge], view, name, frame))
    for footing, other, is_inside in carriers:
        other.holds |= is_inside and footing is one.fits[-1].footings[1]


def stacked(
    outlines: Mapping[str, Outline], view: Viewpoint, shapes: Mapping[str, str | None], color: Array
) -> dict[str, Stacked]:
    """`color` is the first image. Raises `TrackError` for a rest that it cannot place."""
    edges = {n: [edge_of(o.patch(rest)) for rest in o.rests] for n, o in outlines.items()}
    found: dict[str, Stacked] = {}
    # From the foot of the image up, so that what carries a thing is known before it.
    for name in sorted(edges, key=lambda name: -edges[name][0][:, 1].max()):
        edge, shape = edges[name][0], shapes.get(name)
        firsts = _first(edge, Footing(view.table_z, _TABLE_DOUBT), shape, view)
        if carriers := _carriers(firsts[0].rests[0], list(found.values()), view):
            firsts = _first(edge, carriers[0][0], shape, view)
        still, patch = _still(firsts), outlines[name].patch(0)
        seen_open = looks_hollow(still.rests[0], color, patch, view, is_likely=False)
        is_open = shape in HOLLOW if shape else seen_open
        found[name] = Stacked(shape, edges[name], firsts, [still], is_open)
    landings = [(int(o.frames[move.last]), n) for n, o in outlines.items() for move in o.moves]
    for frame, name in sorted(landings):
        _land(name, frame, found, view)
    return found

"""The random pinch programs: a layout, with a track that lifts, clears everything and lowers."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pewam_control.geometry import Array

from pewam_bench.pinch import ranges
from pewam_bench.pinch.layout import Move, draw_layout
from pewam_bench.pinch.things import Dice, Thing

__all__ = ["pinch_document", "pinch_seed"]


def _plain(points: Array) -> Any:
    return (np.round(points, 5) + 0.0).tolist()


def _track(dice: Dice, move: Move, others: list[Thing]) -> Array:
    start, end = move.start, move.end
    way = end.place - start.place
    share = np.linspace(0.0, 1.0, 201)
    bow = 1j * way / abs(way) * dice.between(ranges.BOW)
    places = start.place + way * share + bow * np.sin(np.pi * share)
    near = [
        other.top
        for other in others
        if min(map(other.distance, places[::5])) <= ranges.CORRIDOR + start.radius
    ]
    clear = max([start.z, end.z, *near]) + dice.between(ranges.CLEARANCE)
    corner = dice.between(ranges.CORNER)
    into = np.minimum(np.minimum(share, 1 - share) * abs(way) / (corner + 1e-9), 1.0)
    heights = np.r_[start.z, clear + corner * np.sqrt(1 - (1 - into) ** 2), end.z]
    places, share = np.r_[start.place, places, end.place], np.r_[0.0, share, 1.0]
    length = np.r_[0.0, np.hypot(np.abs(np.diff(places)), np.diff(heights)).cumsum()]
    at = np.linspace(0.0, length[-1], math.ceil(length[-1] / ranges.FRAME_SPACING) + 1)
    headings = start.heading + (end.heading - start.heading) * share
    frames = zip(*(np.interp(at, length, v) for v in (places, heights, headings)), strict=True)
    return np.array([replace(start, place=p, z=z, heading=h).keypoints() for p, z, h in frames])


def _entity(thing: Thing) -> dict[str, Any]:
    entity = {"keypoints": _plain(thing.keypoints()), "shape": thing.shape, "fixed": thing.fixed}
    return entity | ({"wall": round(thing.wall, 5)} if thing.wall else {})


def pinch_seed(number: int, dev: bool = False) -> int:
    return (ranges.DEV_SEED if dev else ranges.SEED) + number


def pinch_document(seed: int) -> dict[str, Any]:
    """One program, as `effect_spec.from_dict` reads it."""
    dice = Dice(seed)
    layout = draw_layout(dice)
    stages = []
    for move, others in layout.stages():
        stage = {
            "entity": move.start.name,
            "contact": {"points": _plain(move.start.contact())},
            "track": _plain(_track(dice, move, others)),
            "terminal": _plain(move.end.keypoints()),
        }
        stages.append(stage | ({"relative_to": move.onto} if move.onto else {}))
    return {
        "format": "effect-program",
        "version": 1,
        "name": f"random pinch {seed}",
        "frame": "base",
        "table_z": 0.0,
        "entities": {thing.name: _entity(thing) for thing in layout.things},
        "stages": stages,
    }

"""A pour: a path that dwells at a tilt, with its lip over a vessel."""

from dataclasses import replace
from itertools import product

import numpy as np

from effect_perception.demonstration import Array
from effect_perception.poses import UP, Poses, unit
from effect_perception.recording.fit.clues import Clues
from effect_perception.recording.fit.paths import tilts_of
from effect_perception.recording.fit.scene import Scene, best_of, block
from effect_perception.recording.fit.solver import Term, Values, joined, robust
from effect_perception.recording.prompts import TABLE

__all__ = ["with_pour"]

_LEAST_TILT = np.radians(27)
_LEAST_DWELL_S = 0.5
_SPOTS = np.array([*product((0, 0.35, 0.8, 1.4), (0.1, 0.5, 1.1, 1.8))])
"""Where to look for the vessel: beyond the lip and under it, in half lengths of what pours."""


def _dwells(scene: Scene, poses: Poses) -> bool:
    path, tilts = scene.paths[-1], tilts_of(poses)
    times = np.array([scene.keys[i].time for i in path.views.keys])
    ends_held = scene.rests[path.move.entity][-1].how == "held"
    gone = np.linalg.norm(poses.centre - poses.centre[0], axis=1)
    # A carry from one place to another has its purpose, and may sway as far.
    least = _LEAST_TILT * (1 if ends_held or gone[-1] < 0.6 * gone.max() else 2.2)
    dwell = np.gradient(times)[tilts > max(least, 0.75 * tilts.max())].sum()
    # The recording may stop as the pour begins.
    pours = tilts[-1] > least if ends_held else tilts[-1] < 1 and dwell >= _LEAST_DWELL_S
    return bool(path.kind == "carry" and (pours or (ends_held and dwell >= _LEAST_DWELL_S)))


def _over(scene: Scene, into: str, lip: Array) -> Scene:
    path, vessel = scene.paths[-1], scene.rests[into][-1]
    tilts = tilts_of(scene.poses(path.placed))
    pouring = (tilts > 0.85 * tilts.max())[:, None]

    def residuals(values: Values) -> Array:
        posed, mouth = path.placed.at(values), vessel.placed.at(values)
        offset = (posed.centre + posed.axes @ lip - mouth.centre) / mouth.solid.half[:, None]
        sunk = (1 - offset[..., 2]).clip(0) / 0.1
        return np.asarray(joined(robust(offset[..., :2], 2), sunk, keep=2) * pouring)

    key = path.placed.blocks[0]
    term = Term((*path.placed.blocks, *vessel.placed.blocks), residuals, (key, 6))
    scene = replace(scene, paths=(*scene.paths[:-1], path._replace(into=into)))
    return scene.plus({}, {block(into, key): term}).solved([key, *scene.blocks_of(into)])


def with_pour(clues: Clues, scene: Scene) -> Scene:
    """With the vessel that the last path pours into, if it does."""
    name, poses = scene.paths[-1].move.entity, scene.poses(scene.paths[-1].placed)
    if not _dwells(scene, poses):
        return scene
    peak, up = poses[int(tilts_of(poses).argmax())], poses.axes[0, 2]
    lip = (up + unit(up * (peak.axes[2] @ up) - peak.axes[2])) * poses.half
    outward = unit(peak.axes @ lip * (1 - UP))
    spots = peak.from_own(lip) + _SPOTS @ [outward, -UP] * poses.half.max()
    pixels, told = scene.optics.raw(scene.eye.pixels(spots)), clues.prompt(name).support
    known = [told] if told and told != TABLE else clues.known_at(scene, name, pixels, 0.0)
    size = scene.keys[0].seen[name].size / 2
    into = known[0] if known else clues.supports.at(pixels, size, least=0.05)
    if into is None or into == scene.rests[name][-1].support:
        return scene
    grounds = [scene] if into in scene.rests else clues.started(scene, into, "vessel")
    return best_of([_over(ground, into, lip) for ground in grounds])[0]

"""Fits a rigid surface to depth points and to tracked points together."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from effect_perception.camera import transformed
from effect_perception.demonstration import Array
from effect_perception.poses import UP, swing, unit
from effect_perception.shapes import Surface

__all__ = ["FINE", "Fit", "Pairs", "pose_between", "register", "search"]

_COARSE = (0.02, 0.012, 0.008, 0.006, 0.004, 0.004, 0.003, 0.003, 0.002, 0.002)
FINE = (0.008, 0.005, 0.003, 0.002, 0.002)
"""The residual, in metres, beyond which a point stops counting, for each round."""
_SPACING = 0.0025
"""A point may be this far along the surface from the nearest sample without being off its edge."""
_STIFFNESS = np.array([0.004, 0.004, 0.004, 0.3, 0.3, 0.3])
"""Holds turn and shift to the guess in the directions that the data leave free."""
_PAIR_WEIGHT = 0.5


class Pairs(NamedTuple):
    """Tracked points in the entity's own frame, and where they are seen now."""

    own: Array
    seen: Array


class Fit(NamedTuple):
    pose: Array
    agreement: float
    """From 0 to 1: about the share of the points that lie on the surface."""


def _pose(turn: Array, shift: Array) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
    return pose


def pose_between(start: Array, end: Array, share: float) -> Array:
    turn = Rotation.from_matrix(start[:3, :3].T @ end[:3, :3]).as_rotvec()
    return np.asarray(start @ _pose(share * turn, share * (np.linalg.inv(start) @ end)[:3, 3]))


def register(
    model: Surface, points: Array, pairs: Pairs, guess: Array, eye: Array, scales: tuple[float, ...]
) -> Fit:
    """The 4x4 near `guess` that takes the model onto the points, which `eye` sees."""
    to_own = np.linalg.inv(guess)
    facing = (unit(transformed(to_own, eye) - model.points) * model.normals).sum(1) > -0.1
    front = model.where(facing) if facing.sum() > 20 else model
    tree, total = KDTree(front.points, balanced_tree=False), np.zeros(6)
    for scale in scales:
        own, tracked = transformed(to_own, points), transformed(to_own, pairs.seen)
        distances, nearest = tree.query(own)
        offsets, normals = own - front.points[nearest], front.normals[nearest]
        above = (offsets * normals).sum(1)
        along = offsets - above[:, None] * normals
        beyond = np.linalg.norm(along, axis=1) - _SPACING
        trust = 1 / (1 + (np.maximum(distances - _SPACING, np.abs(above)) / scale) ** 2) ** 2
        off, misses = beyond > 0, tracked - pairs.own
        kept = _PAIR_WEIGHT / (1 + (misses**2).sum(1) / (2 * scale) ** 2) ** 2
        at = np.concatenate([own, own[off], tracked.repeat(3, 0)])
        ways = np.concatenate([normals, unit(along[off]), np.tile(np.eye(3), (len(tracked), 1))])
        residuals = np.concatenate([above, beyond[off], misses.ravel()])
        weights = np.concatenate([trust, trust[off], kept.repeat(3)])
        rows = np.hstack([np.cross(at, ways), ways])
        step = -np.linalg.solve(
            rows.T * weights @ rows + np.diag(_STIFFNESS),
            rows.T * weights @ residuals + _STIFFNESS * total,
        )
        total, to_own = total + step, _pose(step[:3], step[3:]) @ to_own
    near = np.maximum(distances - _SPACING, np.abs(above))
    return Fit(np.linalg.inv(to_own), float((1 / (1 + (near / 0.004) ** 4)).mean()))


def search(model: Surface, points: Array, pairs: Pairs, last: Array, eye: Array) -> Fit:
    """The best of several guesses near `last`. The first that fits well ends the search."""
    guesses = []
    if len(pairs.own) >= 6:
        shifts = pairs.seen - transformed(last, pairs.own)
        guesses.append((last[:3, :3], last[:3, 3] + np.median(shifts, axis=0)))
    towards = transformed(np.linalg.inv(last), eye) - model.points
    front = model.points[(towards * model.normals).sum(1) > 0]
    middle = front.mean(0) if len(front) else np.zeros(3)
    turns = [
        np.eye(3),
        *Rotation.from_rotvec(0.5 * np.vstack([np.eye(3), -np.eye(3)])).as_matrix(),
    ]
    guesses += [(t @ last[:3, :3], points.mean(0) - t @ last[:3, :3] @ middle) for t in turns]
    # A lean that a few points once suggested must not outlast them.
    level = swing(last[:3, 2], UP) @ last[:3, :3]
    if np.cos(0.7) < last[2, 2] < np.cos(0.1):
        guesses.insert(0, (level, points.mean(0) - level @ middle))
    best = Fit(last, -1.0)
    for axes, centre in guesses:
        guess = np.eye(4)
        guess[:3, :3], guess[:3, 3] = axes, centre
        fit = register(model, points, pairs, guess, eye, _COARSE)
        best = fit if fit.agreement > best.agreement + 0.08 else best
        if best.agreement > 0.88:
            break
    return best

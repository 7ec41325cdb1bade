"""Random parts on joints: dials, cranks, flaps and sliders."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.random import Generator
from pewam_control.geometry import UP, Array, about_z, from_rotvec, norm

from pewam_bench.metaworld.generated.design import Design, Geom, ball, block, rod

__all__ = ["MECHANISMS"]

_SIDE, _FRONT, _ZERO = np.array([1.0, 0.0, 0.0]), np.array([0.0, -1.0, 0.0]), np.zeros(3)


def _mount(rng: Generator, height: float) -> list[Geom]:
    """A post or a panel, whose face is at y = 0."""
    wide, over = (0.025, 0.02) if rng.random() < 0.5 else rng.uniform([0.05, 0.02], [0.2, 0.12])
    return [block([0, 0.03, (height + over) / 2], [wide, 0.03, (height + over) / 2])]


def _tipped(rng: Generator, tip: Array, axis: Array, radius: float) -> tuple[list[Geom], Array]:
    """Nothing, a ball or a pin at the end of an arm, and the place to aim at."""
    pin = tip + axis * rng.uniform(0.03, 0.07)
    endings = [([], 0.85 * tip), ([ball(tip, 1.6 * radius)], tip)]
    endings.append(([rod(tip, pin, radius)], (tip + 2 * pin) / 3))
    return endings[rng.integers(3)]


def _jointed(rng: Generator, axis: Array, travel: float, *, hinge: bool, **parts: Any) -> Design:
    handle, start = parts["handle"], parts["start"]
    moved = from_rotvec(axis * travel) @ handle if hinge else handle + axis * travel
    joint = {
        "type": mujoco.mjtJoint.mjJNT_HINGE if hinge else mujoco.mjtJoint.mjJNT_SLIDE,
        "axis": axis,
        "range": [0, travel * rng.choice([1.0, 1.5])],
        "damping": np.exp(rng.uniform(1, 5.5)) * (norm(moved - handle) / travel) ** 2,
        "armature": 0.001,
        "solref_limit": [0.005, 1],
        "solimp_limit": [0.99, 0.999, 0.001, 0.5, 2],
    }
    heading = rng.choice([0, 0, np.pi / 2, -np.pi / 2, rng.uniform(-1.5, 1.5)])
    tolerance = max(0.15 * float(norm(moved - handle)), 0.008)
    rises = (np.cross(axis, handle) if hinge else axis)[2] > 0.01
    parts |= {"heading": heading, "sags": rises and rng.random() < 0.6}
    return Design(goal=start + moved, tolerance=tolerance, joint=joint, **parts)


def _dial(rng: Generator) -> Design:
    height, length, radius = rng.uniform([0.03, 0.04, 0.007], [0.15, 0.18, 0.017])
    tip = about_z(rng.uniform(0, 2 * np.pi)) @ _SIDE * length
    ending, handle = _tipped(rng, tip, UP, radius)
    part = [rod(-0.01 * UP, 0.015 * UP, 0.025), rod(_ZERO, tip, radius), *ending]
    furniture = [rod(_ZERO, (height - 0.02) * UP, 0.03)]
    axis, travel = UP * rng.choice([-1, 1]), rng.uniform(0.8, 1.8)
    parts = {"furniture": furniture, "part": part, "handle": handle, "start": height * UP}
    return _jointed(rng, axis, travel, hinge=True, **parts)


def _crank(rng: Generator) -> Design:
    length, radius, proud = rng.uniform([0.04, 0.007, 0.025], [0.22, 0.017, 0.1])
    tip = from_rotvec(_FRONT * rng.integers(8) * np.pi / 4) @ _SIDE * length
    axis, travel = _FRONT * rng.choice([-1, 1]), rng.uniform(0.8, 1.8)
    lowest = (from_rotvec(np.outer(np.linspace(0, travel, 9), axis)) @ tip)[:, 2].min()
    height = max(-lowest, 0) + rng.uniform(0.05, 0.15)
    ending, handle = _tipped(rng, tip, _FRONT, radius)
    part = [rod(-_FRONT * (proud - 0.003), _ZERO, 0.012), rod(_ZERO, tip, radius), *ending]
    parts = {"part": part, "handle": handle, "start": height * UP + proud * _FRONT}
    return _jointed(rng, axis, travel, hinge=True, furniture=_mount(rng, height), **parts)


def _pull(rng: Generator, at: Array, out: Array, along: Array) -> tuple[list[Geom], Array]:
    """A knob on a stalk, or a bar on two."""
    proud, half = rng.uniform([0.03, 0.025], [0.07, 0.06])
    grip = at + proud * out
    if rng.random() < 0.4:
        return [rod(at, grip, 0.006), ball(grip, rng.uniform(0.012, 0.022))], grip
    legs = [rod(at + side * half * along, grip + side * half * along, 0.006) for side in (-1, 1)]
    return [*legs, rod(grip - half * along, grip + half * along, 0.008)], grip


def _flap(rng: Generator) -> Design:
    """A door on an upright hinge, or a hatch on a level one. It starts shut or open."""
    long, wide = rng.uniform([0.1, 0.05], [0.25, 0.1])
    side = rng.choice([-1, 1])
    out, across = (side * _SIDE, UP) if rng.random() < 0.5 else (side * UP, _SIDE)
    height = 0.02 + (wide if across is UP else long * (side < 0) + 0.02)
    pull, handle = _pull(rng, 0.8 * long * out, _FRONT, across)
    half = np.abs(out) * long / 2 + across * wide - 0.008 * _FRONT
    part = [block(out * long / 2, half), *pull]
    axis, travel = np.cross(out, _FRONT), rng.uniform(0.8, 1.5)
    if rng.random() < 0.4:
        turn = from_rotvec(axis * travel)
        part, handle, axis = [_turned(geom, turn) for geom in part], turn @ handle, -axis
    top = height + long * max(out[2], 0) + wide * across[2]
    furniture = [block([out[0] * long / 2, 0.06, top / 2], [half[0], 0.06, top / 2])]
    parts = {"part": part, "handle": handle, "start": height * UP + 0.012 * _FRONT}
    return _jointed(rng, axis, travel, hinge=True, furniture=furniture, **parts)


def _turned(geom: Geom, turn: Array) -> Geom:
    if "fromto" in geom:
        return geom | {"fromto": (geom["fromto"].reshape(2, 3) @ turn.T).ravel()}
    return geom | {"pos": turn @ geom["pos"], "xyaxes": turn.T[:2].ravel()}


def _slider(rng: Generator) -> Design:
    axis = np.eye(3)[rng.integers(3)] * rng.choice([-1, 1])
    travel, size = rng.uniform([0.04, 0.02], [0.16, 0.05])
    height = size + rng.uniform(0.01, 0.1) + travel * (axis[2] < 0)
    pull, handle = _pull(rng, 0.01 * _FRONT, _FRONT, _SIDE if rng.random() < 0.6 else UP)
    part = [block(_ZERO, [size, 0.01, size]), *pull]
    start = height * UP + (0.012 + travel * (axis[1] > 0)) * _FRONT
    furniture = _mount(rng, height + travel * (axis[2] > 0))
    parts = {"furniture": furniture, "part": part, "handle": handle, "start": start}
    return _jointed(rng, axis, travel, hinge=False, **parts)


MECHANISMS: dict[str, Callable[[Generator], Design]] = {
    "dial": _dial,
    "crank": _crank,
    "flap": _flap,
    "slider": _slider,
}

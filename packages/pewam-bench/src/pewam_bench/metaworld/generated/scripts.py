"""Random demonstrators: a few rough waypoints, chased by a proportional controller.

Most fail, and the first that succeeds reliably gives the demonstration. So the contacts are
whatever happened to work: a fingertip, the side of one finger, the knuckles, or a crooked pinch.
"""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from numpy.random import Generator
from pewam_control.geometry import FLAT, UP, Array, about_z, cross, norm, unit

__all__ = ["script"]

_ABOVE = 0.035
"""From the fingers' tips to the point that Meta-World's actions move."""


def _chase(env: Any, point: Array, grip: float, gain: float) -> Array:
    return np.append(gain * (point + _ABOVE * UP - env.get_endeff_pos()), grip)


def _go(env: Any, point: Array, grip: float, gain: float, near: float = 0.02) -> Iterator[Array]:
    for _ in range(50):
        if norm((action := _chase(env, point, grip, gain))[:3]) < gain * near:
            return
        yield action


def _travel(env: Any) -> Array:
    axis, origin = env.data.xaxis[-1], env.data.xanchor[-1]
    hinge = env.design.joint["type"] == mujoco.mjtJoint.mjJNT_HINGE
    return unit(cross(axis, env._get_pos_objects() - origin)) if hinge else np.array(axis)


def _work(env: Any, rng: Generator, error: Array) -> Iterator[Array]:
    front, gain = about_z(env.design.heading) @ [0, -1, 0], rng.uniform(10, 25)
    pinch, fingers = rng.random() < 0.25, rng.choice([1.0, 1.0, -1.0])
    offset = error + rng.normal(0, 0.012, 3) - UP * rng.choice([0, 0.01, rng.uniform(0, 0.12)])
    if not pinch and fingers < 0:
        offset[1] += 0.045 * rng.integers(-1, 2)
    first = env._get_pos_objects() + offset - (not pinch) * rng.uniform(0.03, 0.06) * _travel(env)
    before, coming = first + front * rng.choice([0, 0.08]), -1.0 if pinch else fingers
    for point in (before + 0.12 * UP, before, first):
        yield from _go(env, point, coming, gain, 0.01 if point is first else 0.03)
    for _ in range(15 * pinch):
        yield _chase(env, first, 1.0, gain)
    straight, lead = rng.choice([0, 1, rng.random()]), rng.uniform(0.02, 0.08)
    start = env._get_pos_objects()
    for step in range(120):
        handle = env._get_pos_objects()
        if step == 30 and norm(handle - start) < 0.01:
            return
        way = (1 - straight) * _travel(env) + straight * unit(env._target_pos - handle)
        yield _chase(env, handle + offset + lead * way, 1.0 if pinch else fingers, gain)


def _carry(env: Any, rng: Generator, error: Array) -> Iterator[Array]:
    gain, grip, lift = rng.uniform([10, 0.5, 0.02], [25, 1, 0.15])
    offset = error + rng.normal(0, 0.007, 3) - UP * rng.uniform(0, 0.02)
    first, last = env._get_pos_objects() + offset, env._target_pos + offset
    yield from _go(env, first + 0.1 * UP, -1.0, gain)
    closing = rng.uniform(0.01, 0.05)
    yield from _go(env, first, -1.0, gain, closing)
    for _ in range(rng.integers(10, 25)):
        yield _chase(env, first, grip, gain)
    height = UP * (last[2] + lift / (4 if env.design.roofed else 1))
    before = last * FLAT + height - np.array([0, 0.2, 0]) * env.design.roofed
    for point in (first * FLAT + height, before, last * FLAT + height):
        yield from _go(env, point, grip, gain, 0.03)
    for _ in range(60):
        yield _chase(env, last, grip, gain)


def script(env: Any, seed: int, error: Array) -> Iterator[Array]:
    """The actions of one demonstrator, who misjudges where things are by `error`."""
    return (_work if env.design.joint else _carry)(env, np.random.default_rng(seed), error)

"""Random drawers, lids and doors. Cell 1 of each kind is pushed shut, and the others are opened.

Each is laid out in the furniture's own frame, with its front toward -y, and then stood on the
table facing the robot.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from effect_spec import Contact, Joint, Program, Stage, joints
from pewam_control.geometry import UP, Array, Box, about_z, unit

from pewam_bench.recordings.looks import LOOKS, WOODS, Look, Rod
from pewam_bench.recordings.scenes import Scenario, entity_of, points_of

__all__ = ["MECHANISMS", "mechanism"]

_X, _Y, _Z = _EYE = np.eye(3)
_HANDLE_OUT, _HANDLE_RADIUS = 0.028, 0.008


class _Design(NamedTuple):
    """Furniture with its part shut. The joint's axis points the way that opens it."""

    parent: str
    body: Box
    part: Box
    shapes: tuple[str, str]
    looks: tuple[Look, Look]
    """Like `shapes`, the body's and then the part's."""
    joint: tuple[str, Array, Array]
    """Its type, axis and origin."""
    travel: float
    spot: Array
    """Where the part is handled, on its own -y face and in its own frame."""
    approach: Array
    """In the part's own frame."""
    view: float
    """The sign of x on the side from which the opened part is seen best."""


def _with_handle(look: Look, spot: Array, length: float) -> Look:
    """A bar along the part's own z, on two posts. With no length it is a knob."""
    feet = [spot - length / 2 * _Z, spot + length / 2 * _Z]
    ends = [tuple(foot - _HANDLE_OUT * _Y) for foot in feet]
    posts = [Rod(tuple(foot), end, 0.005) for foot, end in zip(feet, ends, strict=True)]
    bar = Rod(ends[0], tuple(np.add(ends[1], 0.001 * _Z)), _HANDLE_RADIUS)
    return look._replace(rods=(*posts, bar))


def _drawer(number: int, rng: np.random.Generator) -> _Design:
    half = rng.uniform((0.085, 0.06, 0.04), (0.11, 0.075, 0.055))
    outer = half * [1.17, 1.1, 1.35]
    body = Box(outer * [0, 1, 1], _EYE, outer)
    part = Box(np.array([0, half[1] - 0.003, outer[2]]), _EYE, half)
    spot = half * [0, -1, 0.3]
    looks = LOOKS["cabinet"], _with_handle(LOOKS["drawer"], spot, 0.0)
    joint, travel = ("slide", -_Y, part.centre), half[1] * rng.uniform(1.1, 1.5)
    side = rng.choice([-1.0, 1.0])
    return _Design("cabinet", body, part, ("box", "bin"), looks, joint, travel, spot, _Y - _Z, side)


def _door(number: int, rng: np.random.Generator) -> _Design:
    outer, side = rng.uniform((0.09, 0.07, 0.1), (0.12, 0.09, 0.13)), rng.choice([-1.0, 1.0])
    half = np.array([outer[0] - 0.004, 0.007, outer[2] - 0.01])
    body = Box(outer * [0, 1, 1], _EYE, outer)
    part = Box(np.array([0, -half[1] - 0.001, outer[2]]), _EYE, half)
    spot = np.array([side * (half[0] - 0.03), -half[1], 0.3 * half[2]])
    looks = LOOKS["cupboard"], _with_handle(LOOKS["panel"], spot, 0.06)
    joint = "hinge", -side * _Z, part.centre - side * half[0] * _X
    travel = np.radians(rng.uniform(50, 75))
    shapes = "box", "box"
    return _Design("cupboard", body, part, shapes, looks, joint, travel, spot, _Y - _Z, -side)


def _lid(number: int, rng: np.random.Generator) -> _Design:
    """The lid that is shut is a laptop's, and the others are a chest's."""
    laptop = number == 1
    outer = rng.uniform((0.09, 0.065, 0.03), (0.12, 0.08, 0.045))
    if laptop:
        outer = outer * [1.3, 1.3, 0.25]
    half = np.array([outer[0], 0.005, outer[1]])
    # The lid's own -y face is its top, and its own z runs from the front to the hinge.
    body, flat = Box(outer * _Z, _EYE, outer), np.column_stack([_X, -_Z, _Y])
    part = Box((2 * outer[2] + half[1] + 0.001) * _Z, flat, half)
    spot = np.array([0, -half[1], 0.025 - half[2]])
    joint, side = ("hinge", -_X, part.centre + outer[1] * _Y), rng.choice([-1.0, 1.0])
    if laptop:
        parent, shape, looks = "laptop", "box", (LOOKS["keyboard"], LOOKS["screen"])
        travel, approach = np.radians(rng.uniform(80, 100)), 0.3 * _Y + _Z
    else:
        parent, shape, looks = (
            "chest",
            "bin",
            (LOOKS["tray"], _with_handle(LOOKS["panel"], spot, 0)),
        )
        travel, approach = np.radians(rng.uniform(55, 75)), _Y + _Z
    return _Design(parent, body, part, (shape, "box"), looks, joint, travel, spot, approach, side)


MECHANISMS = {"drawer": _drawer, "lid": _lid, "door": _door}


def mechanism(kind: str, number: int, rng: np.random.Generator) -> Scenario:
    design, shutting = MECHANISMS[kind](number, rng), number == 1
    facing = rng.uniform(-0.3, 0.3)
    turn = about_z(facing - np.pi / 2)
    room = Box(np.array([rng.uniform(0.54, 0.58), rng.uniform(-0.08, 0.08), 0]), turn, UP)
    body, part = (
        Box(room.from_own(box.centre), turn @ box.rotation, box.half)
        for box in (design.body, design.part)
    )
    joint_type, axis, origin = design.joint
    axis, origin = turn @ axis, room.from_own(origin)
    opened, widest = design.travel * shutting, 1.2 * design.travel
    limits = float(-opened), float(widest - opened)
    joint = Joint(joint_type, tuple(axis.tolist()), tuple(origin.tolist()), limits, design.parent)
    positions = np.linspace(opened, design.travel - opened, 60).tolist()
    track = tuple(joints.motion(joint, at).points(points_of(part.keypoints())) for at in positions)

    start, spot = Box.of(np.array(track[0])), design.spot - _HANDLE_OUT * _Y
    if shutting:
        # Beside the handle, toward the middle of the part.
        spot = design.spot - np.copysign(0.04, design.spot[0]) * _X
    points = start.from_own(spot + np.outer([-1, 1], _HANDLE_RADIUS * _X))
    approach = tuple((start.rotation @ unit(design.approach)).tolist())
    contact = Contact(points_of(points), "push" if shutting else "pinch", approach)
    entities = {
        kind: replace(entity_of(start, design.shapes[1], rng), joint=joint),
        design.parent: replace(entity_of(body, design.shapes[0], rng), fixed=True),
    }
    # In cell 0 the part and its furniture are of one wood, so that only edges part them.
    woods = (str(rng.choice(WOODS)),) * 2 if number == 0 else (None, None)
    looks = {
        name: look._replace(texture=wood)
        for name, look, wood in zip((design.parent, kind), design.looks, woods, strict=True)
    }
    front = facing + np.pi
    camera, person = design.view * rng.uniform(0.35, 0.8), -design.view * rng.uniform(0.3, 0.7)
    program = Program(entities, (Stage(kind, contact, track[-1], track),), table_z=0.0)
    return Scenario(program, looks, (front + camera, front + person))

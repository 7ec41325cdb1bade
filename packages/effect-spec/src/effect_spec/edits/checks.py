"""Checks on an edit's arguments and on its result."""

from __future__ import annotations

from collections.abc import Sequence
from math import radians

from ..errors import EditError, ProgramError
from ..program import Point, Program
from ..reading import validate
from ..space import Space
from ..vectors import lift

__all__ = ["angle", "checked", "stage_index", "vector"]

_MAX_DEGREES = 3600


def stage_index(program: Program, stage: int) -> int:
    count = len(program.stages)
    if not -count <= stage < count:
        fix = f"use 0 to {count - 1}" if count > 1 else "there is only stage 0"
        raise EditError("stages", f"there is no stage {stage}", fix)
    return stage % count


def vector(values: Sequence[float], frame: str = "base") -> Point:
    """Three numbers, or two with z = 0."""
    numbers = [float(value) for value in values]
    space = Space.of(frame)
    unit = "pixels" if frame == "image" else "metres"
    if len(numbers) not in (2, 3) or not all(abs(value) <= space.limit for value in numbers):
        fix = f"give x, y and optionally z in {unit}, each at most {space.limit:g}"
        raise EditError("", f"{numbers} is not a point or an offset", fix)
    if frame == "image" and lift(numbers)[2]:
        raise EditError("", f"{numbers} has a z, but an image has none", "give x and y in pixels")
    return lift(numbers)


def angle(degrees: float) -> float:
    """The same angle in radians."""
    if not abs(degrees) <= _MAX_DEGREES:
        raise EditError("", f"cannot turn by {degrees}", f"give degrees, at most {_MAX_DEGREES}")
    return radians(degrees)


def checked(program: Program) -> Program:
    try:
        validate(program)
    except ProgramError as error:
        raise EditError(error.place, f"in the result, {error.problem}", error.fix) from None
    return program

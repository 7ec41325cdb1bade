"""When frames were taken: the times in their names, and the pairing of two streams by time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from typing import TypeVar

import numpy as np

__all__ = ["numbers_in", "paired", "period", "times_in"]

A = TypeVar("A")
B = TypeVar("B")

_NUMBER = re.compile(r"(?<![a-zA-Z\d])\d+\.\d+|\d{9,}\.\d+|\d+")
"""`12.25` is one number, a time stamp. `take1.25` is two."""
_DATE = re.compile(r"(?<!\d)(20\d\d)" + r"\D?(\d\d)" * 5 + r"\D?(\d{3,})")
_SECONDS_AND_PART = re.compile(r"(?<!\d)(1\d{9})[_-](\d+)")
_SHORTEST, _LONGEST = 0.002, 2.0
"""Seconds between which the usual step from one frame to the next lies."""


def numbers_in(name: str) -> tuple[Decimal, ...]:
    return tuple(map(Decimal, _NUMBER.findall(name)))


def period(times: Sequence[float]) -> float:
    """The usual step between these times."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 1 / 30


def _date(found: re.Match[str]) -> Decimal:
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    whole = datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    return Decimal(f"{whole:.0f}.{found[7]}")


def _readings(names: Sequence[str]) -> Iterator[list[Decimal]]:
    """The ways in which these names might be seconds."""
    if len(dates := list(filter(None, map(_DATE.search, names)))) == len(names):
        with suppress(ValueError):
            yield list(map(_date, dates))
    parts = list(filter(None, map(_SECONDS_AND_PART.search, names)))
    if len(parts) == len(names) and (digits := max(len(part[2]) for part in parts)) >= 3:
        yield [Decimal(part[1]) + Decimal(part[2]).scaleb(-digits) for part in parts]
    for column in reversed(list(zip(*map(numbers_in, names), strict=False))):
        if any(number % 1 for number in column):
            yield list(column)
        # A counter goes up by multiples of its stride, or by little. A clock does neither.
        steps = np.diff([int(number) for number in column])
        if len(steps) and (
            column[0] > 1e9 or (steps.min() > 10 and np.gcd.reduce(steps) < steps.min())
        ):
            yield from ([number.scaleb(-power) for number in column] for power in (3, 6, 9))


def times_in(names: Sequence[str]) -> list[Decimal] | None:
    """The seconds in the names of consecutive frames, or None if they only count them."""
    for times in _readings(names):
        steps = [float(later - earlier) for earlier, later in pairwise(times)]
        if steps and min(steps) > 0 and _SHORTEST < np.median(steps) < _LONGEST:
            return times
    return None


def paired(
    colors: Iterable[tuple[float, A]], depths: Iterable[tuple[float, B]], period_s: float
) -> Iterator[tuple[float, A, B]]:
    """Each colour with the nearest depth in time, if that is within about half a period."""
    coming = iter(depths)
    nearest, following = next(coming, None), next(coming, None)
    for time, color in colors:
        if nearest is None:
            return
        while following is not None and abs(following[0] - time) <= abs(nearest[0] - time):
            nearest, following = following, next(coming, None)
        if abs(nearest[0] - time) <= 0.55 * period_s:
            yield time, color, nearest[1]

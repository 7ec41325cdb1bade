"""Lengths and angles as people type them."""

import math
import re
from collections.abc import Mapping

from effect_spec import EditError

__all__ = ["DEGREES", "METRES", "read_amount"]

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
DEGREES = {"°": 1.0, "deg": 1.0, "degrees": 1.0, "rad": math.degrees(1)}
_AMOUNT = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*(\S*)", re.ASCII)
_LONGEST = 40


def read_amount(label: str, text: str, units: Mapping[str, float]) -> float:
    """The whole of a box's text, in the first of `units`. An empty box is 0."""
    tidy = text.strip().lower().replace("\N{MINUS SIGN}", "-") or "0"
    match = _AMOUNT.fullmatch(tidy) if len(tidy) <= _LONGEST else None
    if not match or (match[2] and match[2] not in units):
        fix = f"type a number such as -2.5, alone or with one of {', '.join(units)}"
        raise EditError(label, f"cannot read {text[:_LONGEST]!r}", fix)
    return float(match[1]) * units.get(match[2], 1.0)

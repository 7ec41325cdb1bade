"""How timings and errors are summed up in every report."""

from collections.abc import Sequence

import numpy as np

__all__ = ["median_and_p99"]


def median_and_p99(values: Sequence[float], digits: int = 3) -> dict[str, float | None]:
    """Both are None if there are no values."""
    found = np.percentile(values, [50, 99]).round(digits).tolist() if values else [None, None]
    return dict(zip(("median", "p99"), found, strict=True))

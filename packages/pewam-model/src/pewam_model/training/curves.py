"""A run's TensorBoard curves."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

__all__ = ["open_curves", "read_curve"]

_FOLDER = "tensorboard"


@contextmanager
def open_curves(
    run: Path, step: int, *, write: bool
) -> Iterator[Callable[[Mapping[str, float], int], None]]:
    """A function that adds points. Those that a killed run left after `step` are withdrawn."""
    if not write:
        yield lambda values, step: None
        return
    if (run / _FOLDER).exists():
        # Files are read in the order of their names, which give the time only to the second.
        time.sleep(1 - time.time() % 1)
    with SummaryWriter(run / _FOLDER, purge_step=step + 1, flush_secs=10) as writer:

        def add(values: Mapping[str, float], step: int) -> None:
            for name, value in values.items():
                writer.add_scalar(name, value, step)

        yield add


def read_curve(run: Path, name: str) -> dict[int, float]:
    events = EventAccumulator(str(run / _FOLDER), {"scalars": 0}).Reload()
    return {event.step: event.value for event in events.Scalars(name)}

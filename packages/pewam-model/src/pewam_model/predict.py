"""The four queries, asked of a batch of windows."""

from typing import NamedTuple

import torch
from torch import Tensor

from pewam_model import ModelError
from pewam_model.network import QUERIES, STREAMS, Network
from pewam_model.network.frame import Batch
from pewam_model.network.streams import decode_keypoints, decode_plan, encode_streams, split

__all__ = ["Prediction", "errors", "predict"]

_MOVING = 0.005
_AT_ONCE = 64


class Prediction(NamedTuple):
    """Base-frame metres and radians, for each window. A stream that was given comes back as is."""

    effect: Tensor
    """(windows, steps, 8, 3) the entity's keypoints."""
    terminal: Tensor
    """(windows, 8, 3)"""
    positions: Tensor
    """(windows, steps, 3) the hand's, from the action stream."""
    turns: Tensor
    """(windows, steps, 3) the hand's turns from now, as rotation vectors."""
    openings: Tensor
    """(windows, steps), where 0 squeezes."""


def _predict(network: Network, batch: Batch, query: str, noise: Tensor, steps: int) -> Prediction:
    view = network.view(batch)
    clean = torch.tensor(QUERIES[query]).to(noise).expand(len(noise), -1)
    sampled = network.sample(view, encode_streams(view, batch["window"]), clean, noise, steps)
    effect, execution, action, terminal = split(sampled)
    plan = decode_plan(view, execution if network.config.execution else None, action)
    return Prediction(*decode_keypoints(view, effect, terminal), *plan)


def predict(
    network: Network, windows: Batch, query: str, steps: int = 1, seed: int = 0
) -> Prediction:
    """Clamps the streams that the query gives, and samples the others.

    | query | given | the answer |
    |---|---|---|
    | `inverse` | the program's window and terminal | the hand's motion |
    | `goal` | the terminal | the hand's motion, and the entity's |
    | `forward` | the hand's poses and actions | the entity's motion |
    | `inverse-dynamics` | the hand's poses | the actions |

    `windows` has the fields of `pewam_model.windows`: see `importers.load_windows`.
    """
    if query not in QUERIES:
        raise ModelError(f"there is no query {query!r}: choose from {', '.join(QUERIES)}")
    count, device = len(windows["position"]), next(network.parameters()).device
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randn(count, sum(STREAMS.values()), generator=generator).to(device)
    parts = []
    for rows in torch.split(torch.arange(count), _AT_ONCE):
        batch = {name: values[rows].to(device) for name, values in windows.items()}
        with torch.no_grad():
            parts.append(_predict(network, batch, query, noise[rows], steps))
    return Prediction(*(torch.cat(field).cpu() for field in zip(*parts, strict=True)))


def errors(prediction: Prediction, windows: Batch, query: str) -> dict[str, float | None]:
    """Medians at the last step, in metres, against what really followed.

    Only the streams that the query samples are scored, and the entity only where it moved.
    """

    def median(distances: Tensor) -> float | None:
        return round(float(distances.median()), 5) if len(distances) else None

    gives_effect, _, gives_action, _ = QUERIES[query]
    found = {}
    if not gives_effect:
        real = windows["realised"][:, -1]
        travel = (real - windows["entity"]).norm(dim=-1).mean(-1)
        error = (prediction.effect[:, -1] - real).norm(dim=-1).mean(-1)
        found["entity_error_m"] = median(error[travel > _MOVING])
        found["entity_travel_m"] = median(travel[travel > _MOVING])
    if not gives_action:
        real = windows["positions"][:, -1]
        found["hand_error_m"] = median((prediction.positions[:, -1] - real).norm(dim=-1))
        found["hand_travel_m"] = median((real - windows["position"]).norm(dim=-1))
    return found

"""The four streams, their scaling, and the queries that clamping them gives.

Flow time runs from 0, pure noise, to 1, clean.
"""

import torch
from torch import Tensor

from pewam_model.network.frame import Batch, View
from pewam_model.windows import HORIZON

__all__ = [
    "QUERIES",
    "STREAMS",
    "decode_keypoints",
    "decode_plan",
    "encode_hand",
    "encode_program",
    "encode_streams",
    "split",
    "spread",
]

STREAMS = {"effect": HORIZON * 24, "execution": HORIZON * 7, "action": HORIZON * 7, "terminal": 24}
"""The size of each, in the order in which they are joined into one vector."""

QUERIES = {
    "inverse": (1.0, 0.0, 0.0, 1.0),
    "goal": (0.0, 0.0, 0.0, 1.0),
    "forward": (0.0, 1.0, 1.0, 0.0),
    "inverse-dynamics": (0.0, 1.0, 0.0, 0.0),
}
"""Which streams each query gives clean."""

_EFFECT, _TERMINAL = 0.06, 0.3
_MID_TABLE = torch.tensor([0.5, 0.0, 0.1])
_ACTION = torch.tensor([0.013] * 3 + [0.1] * 3 + [1.0])
_EXECUTION = torch.tensor([0.06] * 3 + [0.45] * 3 + [0.02])
_REST = torch.tensor([0.0] * 6 + [0.04])
_RUNNING_SUM = torch.ones(HORIZON, HORIZON).tril()
_MEMBERSHIP = torch.eye(len(STREAMS)).repeat_interleave(torch.tensor([*STREAMS.values()]), 1)


def split(streams: Tensor) -> tuple[Tensor, ...]:
    """The four streams out of their one vector."""
    return tuple(torch.split(streams, [*STREAMS.values()], 1))


def spread(per_stream: Tensor) -> Tensor:
    """A value for each stream, repeated for each of its numbers."""
    return per_stream @ _MEMBERSHIP.to(per_stream)


def encode_program(view: View, window: Tensor, terminal: Tensor) -> tuple[Tensor, Tensor]:
    """The effect and terminal streams: offsets from the live keypoints, or base-frame places."""
    if view.absolute:
        middle = _MID_TABLE.to(window)
        return ((window - middle) / _TERMINAL).flatten(1), (terminal - middle).flatten(
            1
        ) / _TERMINAL
    effect = (view.points(window) - view.entity[:, None]) / _EFFECT
    return effect.flatten(1), ((view.points(terminal) - view.entity) / _TERMINAL).flatten(1)


def encode_hand(view: View, labels: Batch) -> tuple[Tensor, Tensor]:
    """The execution stream (poses and openings) and the action stream (steps and grip)."""
    poses = torch.cat([view.points(labels["positions"]), view.vectors(labels["turns"])], -1)
    steps = poses.diff(dim=1, prepend=torch.zeros_like(poses[:, :1]))
    execution = torch.cat([poses, labels["openings"][..., None]], -1)
    action = torch.cat([steps, 2 * labels["squeeze"][..., None] - 1], -1)
    execution = (execution - _REST.to(poses)) / _EXECUTION.to(poses)
    return execution.flatten(1), (action / _ACTION.to(poses)).flatten(1)


def encode_streams(view: View, effect: Tensor) -> Tensor:
    """All four streams of a labelled batch, with these keypoints as its effect."""
    effect, terminal = encode_program(view, effect, view.batch["terminal"])
    return torch.cat([effect, *encode_hand(view, view.batch), terminal], 1)


def decode_plan(
    view: View, execution: Tensor | None, action: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Base-frame positions, turns from now as rotation vectors, and openings (0 squeezes).

    With no execution stream, fingers that do not squeeze open as wide as they can.
    """
    action = action.view(-1, HORIZON, 7) * _ACTION.to(action)
    poses = _RUNNING_SUM.to(action) @ action
    if execution is None:
        opening = view.batch["gripper"][:, 1:].expand(-1, HORIZON)
    else:
        opening = execution.view(-1, HORIZON, 7)[..., 6] * _EXECUTION[6] + _REST[6]
    # One verdict for the whole plan, so that the fingers do not chatter on the borderline.
    released = (action[..., 6].sum(1, keepdim=True) < 0).to(opening)
    positions = view.origin + view.to_base(poses[..., :3])
    return positions, view.to_base(poses[..., 3:6]), opening.clamp_min(0.001) * released


def decode_keypoints(view: View, effect: Tensor, terminal: Tensor) -> tuple[Tensor, Tensor]:
    """The base-frame window and terminal."""
    if view.absolute:
        frames = torch.cat([effect, terminal], 1).view(-1, HORIZON + 1, 8, 3)
        frames = frames * _TERMINAL + _MID_TABLE.to(frames)
        return frames[:, :-1], frames[:, -1]
    entity = view.batch["entity"]
    window = entity[:, None] + view.to_base(effect.view(-1, HORIZON, 8, 3) * _EFFECT)
    return window, entity + view.to_base(terminal.view(-1, 8, 3) * _TERMINAL)

"""Geometric features of the observation and of the clean streams.

Distances come at several scales, since a millimetre matters at a contact and not across a table.
"""

import torch
from torch import Tensor

from pewam_model.network.frame import View, box_axes, half_angle_vector, length

__all__ = [
    "FUNNEL",
    "PUSH_STANDOFF",
    "hand_features",
    "program_features",
    "scene_features",
    "unprogrammed_features",
]

# As in pewam-control, which this may not import. A test keeps them equal.
FUNNEL = 0.08
PUSH_STANDOFF = (0.022, 0.015)
"""For a free entity, and for one on a joint."""

_FLAT = torch.tensor([1.0, 1.0, 0.0])
_ALONG = torch.linspace(0, 1, 6)[:, None]


def _scales(*values: Tensor, near: float = 0.008) -> Tensor:
    x = torch.cat(values, -1)
    return torch.cat([x / (30 * near), torch.tanh(x / (5 * near)), torch.tanh(x / near)], -1)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def _bearing(v: Tensor) -> Tensor:
    """The direction of a vector, fading out as it gets short."""
    return v / length(v).clamp_min(0.013)


def hand_features(view: View) -> tuple[Tensor, Tensor]:
    """The hand against the contact; and the point from which the contact is approached."""
    batch = view.batch
    contact, directions = view.points(batch["contact"]), view.vectors(batch["directions"])
    approach, facing, travel = directions.unbind(1)
    joint = batch["joint"][:, 0]
    span = contact[:, 1] - contact[:, 0]
    width = length(span)
    axis = span / width
    free, jointed = PUSH_STANDOFF
    goal = contact.mean(1) - (free - (free - jointed) * joint[:, :2].sum(1, keepdim=True)) * travel
    hand = view.vectors(batch["rotation"].mT)
    wanted = torch.stack([torch.linalg.cross(axis, facing), axis, facing], -1)
    turn = half_angle_vector(wanted @ hand)
    depth, behind = _dot(goal, approach), _dot(goal, travel)
    across, beside = goal - depth * approach, goal - behind * travel
    entry = goal - FUNNEL * approach
    flat = entry * _FLAT.to(goal)
    opening, widest = batch["gripper"][:, :1], batch["gripper"][:, 1:]
    sizes = length(torch.stack([goal, across, flat], 1)).flatten(1)
    features = [
        _scales(
            goal, across, beside, entry, depth, behind, sizes, opening - width, widest - opening
        ),
        _scales(turn, length(turn), near=0.05),
        _bearing(torch.stack([goal, across, flat, turn / 8], 1)).flatten(1),
        torch.cat([batch["gripper"], width], 1) / 0.04,
        2 * batch["flags"] - 1,
        torch.cat([hand, directions, view.entity / 0.2, view.entity_axes], 1).flatten(1),
        view.entity_half.flatten(1) / 0.05,
        joint,
        view.vectors(batch["joint"][:, 1:2]).flatten(1),
        view.points(batch["joint"][:, 2:]).flatten(1) * joint[:, 1:2] / 0.2,
    ]
    return torch.cat(features, 1), entry


def program_features(view: View) -> tuple[Tensor, Tensor]:
    """How each frame of the window, and the terminal, would move a hand that held the entity."""
    batch = view.batch
    frames = view.points(torch.cat([batch["window"], batch["terminal"][:, None]], 1))
    turns = box_axes(frames)[0].mT @ view.entity_axes[:, None]
    centres = frames.mean(2)
    hand = centres - (turns * view.centre[:, None, None]).sum(-1)
    turn, shift = half_angle_vector(turns), centres - view.centre[:, None]
    ahead = _dot(shift[:, -2], view.vectors(batch["directions"])[:, 2])
    window = torch.cat([hand[:, :-1] / 0.05, turn[:, :-1] / 0.4], -1)
    steps = 4 * (window[:, 1:] - window[:, :-1])
    first = torch.cat([hand[:, 0] / 0.013, turn[:, 0] / 0.1], -1)
    effect = [window.flatten(1), steps.flatten(1), first, torch.tanh(first), _scales(ahead)]
    flat = shift[:, -1] * _FLAT.to(shift)
    terminal = [
        _scales(shift[:, -1], length(flat), view.centre),
        _scales(turn[:, -1], length(turn[:, -1]), near=0.05),
        _bearing(torch.stack([shift[:, -1], flat, turn[:, -1] / 8], 1)).flatten(1),
    ]
    return torch.cat(effect, 1), torch.cat(terminal, 1)


def scene_features(view: View, entry: Tensor, has_terminal: Tensor) -> Tensor:
    """For each box: its height, and how near it is to the hand's way and the entity's."""
    boxes = torch.cat([view.entity[:, None], view.points(view.batch["others"])], 1)
    axes, half = box_axes(boxes)
    centre = boxes.mean(2)
    to_end = (view.points(view.batch["terminal"]).mean(1) - view.centre) * has_terminal
    along = _ALONG.to(entry)
    ways = torch.cat([along * entry[:, None], view.centre[:, None] + along * to_end[:, None]], 1)
    own = ((ways[:, None] - centre[:, :, None]) * _FLAT.to(entry)) @ axes.mT
    gaps = length(torch.relu(own.abs() - half.mT)).view(-1, boxes.shape[1], 2, len(_ALONG))
    heights = boxes[..., 2]
    top, bottom = heights.amax(-1, keepdim=True), heights.amin(-1, keepdim=True)
    itself = torch.relu(1 - length(centre - centre[:, :1]) / 0.002)
    radius = length(half[:, :1, :2, 0]).expand_as(top)
    lengths = [gaps.amin(-1), top, top - bottom[:, :1], bottom, radius, centre[..., :2] / 3]
    engaged = view.flag("engaged")[:, None].expand_as(top)
    return torch.cat([torch.cat(lengths, -1) / 0.08, 2 * itself, 2 * engaged], -1)


def unprogrammed_features(view: View) -> tuple[Tensor, Tensor]:
    """The hand and the boxes with no trace of a program, not even of which box it moves."""
    batch = view.batch
    fingers = [view.flag(name) for name in ("squeezing", "fingers_stopped", "stalled")]
    hand = [batch["gripper"] / 0.04, *fingers, view.vectors(batch["rotation"].mT).flatten(1)]
    boxes = torch.cat([view.entity[:, None], view.points(batch["others"])], 1)
    return torch.cat(hand, 1), _scales(boxes.flatten(2), boxes.mean(2))

"""The hand's frame of reference: its origin, z up, turned to its heading.

Seen from there, a task looks the same wherever on the table and on whichever arm it happens.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from pewam_model.windows import FLAGS

__all__ = ["Batch", "View", "box_axes", "half_angle_vector", "length"]

Batch = Mapping[str, Tensor]

_CORNERS = torch.cartesian_prod(*[torch.tensor([-1.0, 1.0])] * 3)
_SKEW = torch.linalg.cross(torch.eye(3)[:, None], torch.eye(3)[None]).reshape(9, 3)
_TRACE = torch.eye(3).reshape(9, 1)
# The cosine and sine of the heading, up to scale, as a matrix: defined unless the hand points up.
_HEADING = torch.zeros(9, 9)
_HEADING[0, [0, 4]], _HEADING[4, [0, 4]] = 1.0, -1.0
_HEADING[1, 3] = _HEADING[3, 3] = 1.0
_HEADING[1, 1] = _HEADING[3, 1] = -1.0
_VERTICAL = torch.diag(torch.tensor([0.0, 0.0, 1.0]))


def length(v: Tensor) -> Tensor:
    """The length of each vector, as a last axis of size one. It is never zero."""
    return ((v * v).sum(-1, keepdim=True) + 1e-12).sqrt()


def box_axes(keypoints: Tensor) -> tuple[Tensor, Tensor]:
    """A box's axes as rows, and its half sizes as a column."""
    edges = (_CORNERS.T / 8).to(keypoints) @ keypoints
    half = length(edges)
    return edges / half, half


def half_angle_vector(rotation: Tensor) -> Tensor:
    """The axis times 2 sin(angle / 2): near the rotation vector, with no inverse function."""
    flat = rotation.flatten(-2)
    return torch.div(-flat @ _SKEW.to(flat), (flat @ _TRACE.to(flat) + 1).clamp_min(1e-3).sqrt())


class View:
    """A batch of observations from the hand's frame. `absolute` is `NetworkConfig.absolute`."""

    def __init__(self, batch: Batch, *, absolute: bool = False) -> None:
        self.batch, self.absolute = batch, absolute
        self.origin = batch["position"][:, None]
        rotation = batch["rotation"]
        heading = (rotation.flatten(1) @ _HEADING.to(rotation)).view(-1, 3, 3)
        self.axes = heading / length(heading[:, :1]) + _VERTICAL.to(rotation)
        self.entity = self.points(batch["entity"])
        self.entity_axes, self.entity_half = box_axes(self.entity)
        self.centre = self.entity.mean(1)

    def flag(self, name: str) -> Tensor:
        return self.batch["flags"][:, FLAGS.index(name), None]

    def vectors(self, base: Tensor) -> Tensor:
        return (base.flatten(1, -2) @ self.axes).view(base.shape)

    def points(self, base: Tensor) -> Tensor:
        return ((base.flatten(1, -2) - self.origin) @ self.axes).view(base.shape)

    def to_base(self, vectors: Tensor) -> Tensor:
        return (vectors.flatten(1, -2) @ self.axes.mT).view(vectors.shape)

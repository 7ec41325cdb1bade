"""One entity's motion through a demonstration, cleaned of noise."""

import numpy as np
from effect_spec import Entity
from effect_spec.program import ROUND
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from effect_perception.demonstration import Array, CompileError, Demonstration
from effect_perception.poses import Poses, unit

__all__ = ["Motion", "motions_of"]

_STILL = 0.0015
"""Metres that a resting entity may seem to move in `_STILL_S`, on top of the tracker's noise."""
_STILL_S = 0.2
_SETTLE_S = 1.5


class Motion:
    """The poses of an entity and, if it has a joint, the joint's positions."""

    def __init__(self, name: str, entity: Entity, track: Array, rate_hz: float) -> None:
        self.name, self.entity, self.rate_hz = name, entity, rate_hz
        # Steady motion has no second difference, and white noise has sqrt(6) times its own.
        jitter = np.abs(np.diff(track, 2, axis=0))
        self.noise = float(np.median(jitter)) / (0.6745 * np.sqrt(6))
        if self.noise > 2e-4:
            track = gaussian_filter1d(track, 0.075 * rate_hz, axis=0, mode="nearest")
        fitted = Poses.fit(track)
        self.poses = Poses(fitted.centre, fitted.axes, Poses.fit(entity.keypoints).half)
        self.positions = np.zeros(len(track))
        ahead = np.minimum(np.arange(len(track)) + self.frames(_STILL_S), len(track) - 1)
        self.moving: Array = self.distance(slice(None), ahead) > _STILL + 2 * self.noise
        """For each frame, whether the entity is about to move."""

    @property
    def is_round(self) -> bool:
        return self.entity.shape in ROUND

    def frames(self, seconds: float) -> int:
        return max(1, round(seconds * self.rate_hz))

    def distance(self, start: int | slice, end: int | slice | Array) -> Array:
        symmetric = self.entity.is_symmetric and self.entity.joint is None
        return self.poses[start].distance(self.poses[end], symmetric=symmetric)

    def rest_after(self, frame: int) -> int:
        """The first frame from this one on in which the entity has come to rest."""
        moving = self.moving[frame : frame + self.frames(_SETTLE_S)]
        return frame + (len(moving) - 1 if moving.all() else int(moving.argmin()))

    def read_joint(self, parent: "Motion | None") -> None:
        """Find the joint's position in each frame, less whatever its parent did."""
        if (joint := self.entity.joint) is None:
            return
        poses, axis = self.poses, unit(np.array(joint.axis))
        if parent is not None:
            mount = parent.poses
            undo = mount.axes[0] @ mount.axes.swapaxes(-1, -2)
            poses = poses.moved(undo, mount.centre, mount.centre[0] - mount.centre)
        if joint.type == "slide":
            self.positions = (poses.centre - poses.centre[0]) @ axis
        else:
            self.positions = np.unwrap(poses[0].turn_to(poses) @ axis)

    def along_joint(self, start: Poses, travel: Array) -> Poses:
        """The poses that these amounts of joint travel lead to from `start`."""
        if (joint := self.entity.joint) is None:
            raise ValueError(f"{self.name!r} has no joint")
        zero = Poses.fit(self.entity.keypoints)
        moves = travel[:, None] * (start.axes @ zero.axes.T @ unit(np.array(joint.axis)))
        turns = Rotation.from_rotvec(moves * (joint.type == "hinge")).as_matrix()
        origin = start.from_own(zero.to_own(np.array(joint.origin)))
        return start.moved(turns, origin, moves * (joint.type == "slide"))


def motions_of(demo: Demonstration) -> dict[str, Motion]:
    """Every entity's motion. Raises `CompileError` if the demonstration is malformed."""
    count = len(demo.hand)
    if count < 3 or not 0 < demo.rate_hz < np.inf:
        raise CompileError(
            f"The demonstration has {count} frames at {demo.rate_hz} Hz. It needs at least 3 at a "
            "positive rate, with one Hand for each, which may be empty."
        )
    joints = [entity.joint for entity in demo.entities.values() if entity.joint is not None]
    named = {*demo.tracks, *(touch.entity for hand in demo.hand for touch in hand.touches)}
    named |= {joint.parent for joint in joints if joint.parent is not None}
    if unknown := named - set(demo.entities):
        raise CompileError(
            f"The demonstration mentions {sorted(unknown)}, but its entities are "
            f"{sorted(demo.entities)}. Add them to `entities`."
        )
    motions = {}
    for name, entity in demo.entities.items():
        if np.shape(entity.keypoints) != (8, 3) or not np.isfinite(entity.keypoints).all():
            raise CompileError(f"The keypoints of {name!r} must be 8 corners of 3 finite numbers.")
        track = np.asarray(demo.tracks.get(name, [entity.keypoints] * count), dtype=float)
        if track.shape != (count, 8, 3):
            raise CompileError(
                f"The track of {name!r} has shape {track.shape}. With {count} frames of hand "
                f"evidence it must be {(count, 8, 3)}."
            )
        if not np.isfinite(track).all():
            frame = int(np.isfinite(track).all(axis=(1, 2)).argmin())
            raise CompileError(
                f"The track of {name!r} is not finite in frame {frame}. Fill the frames in which "
                "it was hidden."
            )
        motions[name] = Motion(name, entity, track, demo.rate_hz)
    for motion in motions.values():
        joint = motion.entity.joint
        motion.read_joint(motions[joint.parent] if joint and joint.parent else None)
    return motions

"""Windows that start beside a demonstration and rejoin it, so that errors do not add up."""

import numpy as np
from numpy.random import Generator
from pewam_control.geometry import Array, from_rotvec, norm, to_rotvec, unit

from pewam_model.importers.labels import Windows
from pewam_model.windows import FLAGS, HORIZON

__all__ = ["nudged"]

_REJOIN_M, _REJOIN_RAD = 0.006, 0.05
"""How much of the departure each step takes back."""


def _remaining(departure: Array, rate: float) -> Array:
    share = 1 - np.arange(1, HORIZON + 1) * rate / norm(departure)[:, None]
    return np.asarray(np.maximum(share, 0)[..., None] * departure[:, None])


def _fingers(windows: Windows, approaching: Array, rng: Generator) -> Windows:
    """The last command must not give the next away, or the network learns only to repeat it."""
    flags, gripper = windows["flags"].copy(), windows["gripper"].copy()
    chance = rng.random((5, len(flags)))
    squeezing = flags[:, FLAGS.index("squeezing")]
    squeezing[approaching & (chance[0] < np.where(windows["squeeze"][:, 0], 0.4, 0.05))] -= 1
    flags[chance[1] < 0.25, FLAGS.index("fingers_stopped")] -= 1
    flags[chance[2] < 0.1, FLAGS.index("stalled")] -= 1
    opening = gripper[:, 0] + rng.normal(0, 0.002, len(flags))
    opening = np.where(chance[3] < 0.15 * approaching, chance[4] * gripper[:, 1], opening)
    gripper[:, 0] = opening.clip(0, gripper[:, 1])
    return {"flags": np.abs(flags), "gripper": gripper}


def nudged(windows: Windows, rng: Generator) -> Windows:
    """The hand is moved and turned a little, with whatever it holds."""
    flags = dict(zip(FLAGS, windows["flags"].T > 0, strict=True))
    approaching, held = ~flags["engaged"] & ~flags["releasing"], flags["engaged"] & ~flags["push"]
    position, rotation, entity = windows["position"], windows["rotation"], windows["entity"]
    room = np.clip(approaching * norm(position - windows["contact"].mean(1)) / 2, 0.015, 0.06)
    shift, twist = unit(rng.normal(size=(2, len(held), 3))) * 0.1 ** rng.random((2, len(held), 1))
    shift, twist = shift * room[:, None], twist * 10 * room[:, None]
    turn, shifts, twists = (
        from_rotvec(twist),
        *map(_remaining, (shift, twist), (_REJOIN_M, _REJOIN_RAD)),
    )
    rotations = from_rotvec(twists) @ from_rotvec(windows["turns"]) @ turn.swapaxes(1, 2)[:, None]

    def with_hand(points: Array, hand: Array, by: Array, turned: Array) -> Array:
        moved = (points - hand[..., None, :]) @ turned.swapaxes(-1, -2) + (hand + by)[..., None, :]
        return np.where(held.reshape(-1, *[1] * (points.ndim - 1)), moved, points)

    carried = with_hand(entity, position, shift, turn)
    padding = (windows["others"] == entity[:, None]).all((2, 3), keepdims=True)
    return (
        windows
        | _fingers(windows, approaching, rng)
        | {
            "position": position + shift,
            "rotation": turn @ rotation,
            "entity": carried,
            "others": np.where(padding, carried[:, None], windows["others"]),
            "contact": with_hand(windows["contact"], position, shift, turn),
            "directions": with_hand(windows["directions"], 0 * shift, 0 * shift, turn),
            "positions": windows["positions"] + shifts,
            "turns": to_rotvec(rotations),
            "realised": with_hand(
                windows["realised"], windows["positions"], shifts, from_rotvec(twists)
            ),
        }
    )

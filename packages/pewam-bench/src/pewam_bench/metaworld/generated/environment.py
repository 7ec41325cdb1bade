"""A design as a Meta-World environment."""

from copy import copy
from typing import Any

import mujoco
import numpy as np
from gymnasium.spaces import Box
from metaworld.asset_path_utils import full_V3_path_for
from metaworld.sawyer_xyz_env import SawyerXYZEnv
from pewam_control.geometry import Array, about_z, norm

from pewam_bench.metaworld.generated.design import Design

__all__ = ["GeneratedEnv", "model_of"]

_SCENE = full_V3_path_for("sawyer_xyz/sawyer_faucet.xml")
"""Used for its table and arm."""
_HARD = {"group": 4, "solref": [0.01, 1], "solimp": [0.97, 0.99, 0.01, 0.5, 2]}


def model_of(design: Design) -> Any:
    spec = mujoco.MjSpec.from_file(_SCENE)
    spec.detach_body(spec.body("faucetBase"))
    furniture = spec.worldbody.add_body(name="furniture", euler=[0, 0, design.heading])
    if design.joint:
        part = furniture.add_body(name="part", pos=design.start, gravcomp=not design.sags)
        part.add_joint(**design.joint)
        spec.add_exclude(bodyname1="furniture", bodyname2="part")
    else:
        part = spec.worldbody.add_body(name="part")
        part.add_freejoint()
    for geom in design.furniture:
        furniture.add_geom(**geom, **_HARD)
    rubs, mass = [design.friction, 0.005, 1e-4], design.mass / len(design.part)
    for geom in design.part:
        part.add_geom(**geom, **_HARD, friction=rubs, mass=mass, rgba=[0.8, 0.3, 0.2, 1])
    return spec.compile()


class GeneratedEnv(SawyerXYZEnv):  # type: ignore[misc]
    """A layout moves the furniture, and a free part, across the table."""

    model_name = _SCENE

    def __init__(self, design: Design, model: Any) -> None:
        self.design, self._model = design, model
        self._arm: tuple[Array, Array] | None = None
        super().__init__(hand_low=(-0.5, 0.4, 0.05), hand_high=(0.5, 1, design.ceiling))
        self.hand_init_pos = np.array([0, 0.4, 0.2])
        low, high = np.array([[-0.1, 0.8, -0.1, 0.5], [0.1, 0.85, 0.1, 0.56]])
        self._random_reset_space = Box(low, high, dtype=np.float64)
        self.goal_space = Box(-1, 2, (3,), dtype=np.float64)

    def _initialize_simulation(self) -> tuple[Any, Any]:
        model = copy(self._model)
        return model, mujoco.MjData(model)

    @property
    def _target_site_config(self) -> list[tuple[str, Array]]:
        return []

    def _get_pos_objects(self) -> Array:
        part = self.data.body("part")
        return np.asarray(part.xpos + part.xmat.reshape(3, 3) @ self.design.handle)

    def _get_quat_objects(self) -> Array:
        return np.asarray(self.data.body("part").xquat)

    def reset_model(self) -> Array:
        design, (x, y, *free) = self.design, self._get_state_rand_vec()
        self.model.body("furniture").pos = [x, y, 0]
        self._target_pos = about_z(design.heading) @ design.goal + [x, y, 0]
        if self._arm is None:
            self._reset_hand()
            self._arm = self.data.qpos[:9].copy(), self.data.mocap_quat.copy()
        self.data.qpos[:9], self.data.mocap_quat[:] = self._arm
        self.data.mocap_pos[:], self.data.qvel[:] = self.hand_init_pos, 0
        self.data.qpos[9:] = 0 if design.joint else [*free, design.start[2], 1, 0, 0, 0]
        mujoco.mj_forward(self.model, self.data)
        return np.asarray(self._get_obs())

    def evaluate_state(self, obs: Array, action: Array) -> tuple[float, dict[str, Any]]:
        miss = float(norm(obs[4:7] - self._target_pos))
        return 0.0, {"success": miss < self.design.tolerance, "obj_to_target": miss}

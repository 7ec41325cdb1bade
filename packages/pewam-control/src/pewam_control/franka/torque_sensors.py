"""A simulated arm's joint torque sensors, for the dry run and the twin."""

import mujoco
import numpy as np

from pewam_control.geometry import Array

__all__ = ["TorqueSensors"]

_FILTER_S = 0.02
"""The robot low-pass filters its estimate. libfranka does not say how much, so this is a guess."""
_FIRST_CONTACT = int(mujoco.mjtConstraint.mjCNSTR_CONTACT_FRICTIONLESS)


class TorqueSensors:
    """`torques` is libfranka's `tau_ext_hat_filtered` for a model's first seven joints."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
        self.torques: Array = np.zeros(7)

    def update(self) -> None:
        """Call after each step of physics."""
        model, data = self._model, self._data
        felt = np.zeros(model.nv)
        mujoco.mj_mulJacTVec(model, data, felt, data.efc_force * (data.efc_type >= _FIRST_CONTACT))
        self.torques = self.torques + model.opt.timestep / _FILTER_S * (-felt[:7] - self.torques)

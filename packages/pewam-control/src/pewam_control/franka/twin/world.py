"""franky-sim's MuJoCo scene, with a program's entities, and what is true in it."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np
from effect_spec import Program
from franky_sim.mujoco_simulator import MujocoSimulator

from pewam_control.franka.torque_sensors import TorqueSensors
from pewam_control.geometry import Array
from pewam_control.sim.entities import ARM, Bodies
from pewam_control.sim.world import add_scene

__all__ = ["World"]

_PADS = np.array([0.0, 0.0, 0.1034])


class World:
    """Its `qpos` is laid out as the built-in simulator's, which can therefore draw it."""

    def __init__(
        self, program: Program, offsets: Mapping[str, Array], joints: Sequence[float]
    ) -> None:
        self.simulator = simulator = MujocoSimulator()
        simulator.init()
        self.robot = simulator.add_robot(initial_q=joints, initial_hand_width=0.08)
        _strip(simulator.scene)
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(simulator.scene, encoding="unicode"))
        for geom in spec.geoms:
            bolted = geom.parent.name.endswith(("link0", "link1"))
            geom.contype, geom.conaffinity = 0 if bolted else ARM, 0
            if "finger" in geom.parent.name:
                geom.condim, geom.priority, geom.friction[1] = 4, 1, 0.01
        add_scene(spec, program, offsets)
        for geom in spec.geoms:
            geom.solref, geom.solimp[:3] = (0.005, 1.0), (0.99, 0.999, 0.001)
        spec.compile()
        simulator.scene[:] = ElementTree.fromstring(spec.to_xml())
        self._program = program

    def attach(self) -> None:
        """Call once the simulator has started."""
        self.model, self.data = self.simulator.model, self.simulator.data
        self.bodies = Bodies(self._program, self.model, "robot0_hand")
        self._hand = self.data.body("robot0_hand")
        self.sensors = TorqueSensors(self.model, self.data)
        self.simulator.register_post_step_callback(lambda _: self.sensors.update())
        self.touches = self.bodies.touch_log(self.data)
        self.simulator.register_post_step_callback(lambda _: self.touches.sample())
        self._masses = self.model.body_mass.copy(), self.model.body_inertia.copy()

    def weigh(self, body: int, kg: float) -> None:
        self.model.body_inertia[body] *= kg / self.model.body_mass[body]
        self.model.body_mass[body] = kg
        mujoco.mj_setConst(self.model, mujoco.MjData(self.model))

    def jacobian(self) -> Array:
        """Of the point between the pads, for the arm's joints."""
        both = np.empty((6, self.model.nv))
        mujoco.mj_jac(self.model, self.data, both[:3], both[3:], self.hand()[:3], self._hand.id)
        return both[:, :7]

    def place(self, qpos: Array) -> None:
        """At rest there, with every mass as it first was."""
        self.model.body_mass[:], self.model.body_inertia[:] = self._masses
        mujoco.mj_setConst(self.model, self.data)
        self.sensors.torques = np.zeros(7)
        self.data.qpos[:], self.data.qvel[:] = qpos, 0
        mujoco.mj_forward(self.model, self.data)
        self.touches.take()

    def hand(self) -> Array:
        """The point between the pads, and the hand's rotation, as 12 numbers."""
        rotation = self._hand.xmat
        return np.concatenate([self._hand.xpos + rotation.reshape(3, 3) @ _PADS, rotation])


def _strip(scene: Any) -> None:
    """Leaves out the ground, which the table replaces, and 80 MB of meshes that nothing draws."""
    for parent in list(scene.iter()):
        for geom in parent.findall("geom"):
            if geom.get("class") == "visual" or geom.get("name") == "ground":
                parent.remove(geom)
    used, assets = {geom.get("mesh") for geom in scene.iter("geom")}, scene.find("asset")
    for asset in list(assets):
        name = asset.get("name") or asset.get("file", "").rpartition(".")[0]
        if asset.tag != "mesh" or name not in used:
            assets.remove(asset)
    for geom in scene.iter("geom"):
        geom.attrib.pop("material", None)

"""A lab's own benchmark: a gantry with no wrist puts a block on a pad.

pewam-bench run gantry.py:GANTRY
"""

import mujoco
import numpy as np
from effect_spec import Contact, Program, Stage
from pewam_bench.benchmark import Benchmark, Start, Trial
from pewam_control.mujoco_entities import MujocoScene, subtree
from pewam_control.protocols import HAND_DOWN, STEP_S, Limits, RobotState, Target

HEIGHTS = {"low pad": 0.01, "high pad": 0.08}
HOME = np.array([0.45, 0.0, 0.25])
XML = """
<mujoco>
  <option cone="elliptic" impratio="10" integrator="implicitfast"/>
  <default><geom type="box" condim="4"/><position kp="4000" kv="120"/></default>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body name="block" pos="{0} {1} 0.02"><freejoint/><geom size="0.02 0.02 0.02"/></body>
    <body name="pad" pos="{2} {3} {4}"><geom size="0.05 0.05 {4}"/></body>
    <body name="hand" pos="0.45 0 0.25" gravcomp="1">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <geom size="0.02 0.06 0.01" pos="0 0 0.05" mass="1"/>
      <body><joint name="a" type="slide" axis="0 1 0" range="0 0.04" armature="0.5"/>
        <geom size="0.01 0.004 0.025" pos="0 0.004 0.015"/></body>
      <body><joint name="b" type="slide" axis="0 -1 0" range="0 0.04" armature="0.5"/>
        <geom size="0.01 0.004 0.025" pos="0 -0.004 0.015"/></body>
    </body>
  </worldbody>
  <actuator>
    <position joint="x"/><position joint="y"/><position joint="z"/>
    <position joint="a" kp="800" kv="40"/><position joint="b" kp="800" kv="40"/>
  </actuator>
</mujoco>
"""


class Gantry:
    """The `Robot` protocol: limits, the measured hand, and one step toward a target."""

    limits = Limits(low=np.array([0.2, -0.4, 0.01]), high=np.array([0.8, 0.4, 0.5]), turns=False)

    def __init__(self, block: np.ndarray, pad: np.ndarray, height: float) -> None:
        self.model = mujoco.MjModel.from_xml_string(XML.format(*block, *pad, height / 2))
        self.data = mujoco.MjData(self.model)
        mujoco.mj_forward(self.model, self.data)
        # The `Scene` protocol is one method, `keypoints()`. This one serves any MuJoCo model.
        self.scene = MujocoScene(self.model, self.data, subtree(self.model, "hand"), np.zeros(3))

    def state(self) -> RobotState:
        opening = self.data.joint("a").qpos[0] + self.data.joint("b").qpos[0]
        return RobotState(self.data.body("hand").xpos.copy(), HAND_DOWN, float(opening))

    def command(self, target: Target) -> None:
        self.data.ctrl = [*(target.position - HOME), target.opening / 2, target.opening / 2]
        mujoco.mj_step(self.model, self.data, round(STEP_S / self.model.opt.timestep))


BLOCK, PAD = np.array([0.45, -0.15]), np.array([0.5, 0.15])


def block_onto_pad(height: float) -> Program:
    """Written for one layout. `relative_to` makes it follow the pad in every other."""
    entities = Gantry(BLOCK, PAD, height).scene.entities()
    start = np.array(entities["block"].keypoints)
    up, across = np.array([0, 0, height + 0.05]), np.append(PAD - BLOCK, 0)
    moves = [0 * up, up, up + across, across + np.array([0, 0, height])]
    track = tuple(tuple(map(tuple, start + move)) for move in moves)
    x, y = BLOCK
    contact = Contact(points=((x, y - 0.02, 0.02), (x, y + 0.02, 0.02)))
    stage = Stage(
        entity="block", contact=contact, track=track, terminal=track[-1], relative_to="pad"
    )
    return Program(entities=entities, stages=(stage,))


class GantryTrial(Trial):
    def __init__(self, start: Start) -> None:
        self.seed = start.index + (1_000_000 if start.dev else 0)
        shifts = np.random.default_rng(self.seed).uniform(-0.05, 0.05, (2, 2))
        self.robot = self.gantry = Gantry(BLOCK + shifts[0], PAD + shifts[1], HEIGHTS[start.cell])
        self.scene = self.gantry.scene
        self.program = block_onto_pad(HEIGHTS[start.cell])
        self.max_steps = 300

    def metrics(self) -> dict[str, float]:
        block, pad = (self.scene.keypoints()[name] for name in ("block", "pad"))
        return {"error_m": float(np.linalg.norm(block[::2].mean(0) - pad[1::2].mean(0)))}

    def succeeded(self) -> bool:
        return self.metrics()["error_m"] < 0.01 and self.gantry.state().opening > 0.06


GANTRY = Benchmark(
    name="gantry",
    description="A gantry puts a block on a pad, with both moved by up to 5 cm along x and y.",
    cells=tuple(HEIGHTS),
    episodes=10,
    open=GantryTrial,
    summarize=lambda episodes: {"worst_error_m": max(metrics["error_m"] for metrics in episodes)},
)

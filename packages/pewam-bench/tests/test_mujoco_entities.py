import mujoco
import numpy as np
import pytest
from pewam_control.geometry import Box
from pewam_control.mujoco_entities import MujocoScene, Recorder, subtree

SCENE = """
<mujoco><worldbody>
  <geom type="plane" size="3 3 .1"/>
  <body name="table" pos="0 0 .4"><geom type="box" size=".6 .6 .1"/></body>
  <body name="robot" pos="-.5 0 .5">
    <body name="finger" pos=".461 0 .02"><joint type="slide"/><geom size=".01"/></body>
  </body>
  <body name="brick" pos="0 0 .52" euler="90 0 0">
    <freejoint/><geom type="box" size=".03 .02 .05"/>
  </body>
  <body name="can" pos=".2 0 .54"><freejoint/><geom type="cylinder" size=".03 .04"/></body>
  <body name="chest" pos="0 .3 .5">
    <body><geom type="box" pos="0 0 .01" size=".12 .12 .01"/></body>
    <body name="drawer" pos="0 0 .07">
      <joint type="slide" axis="1 0 0" range="0 .2"/>
      <geom type="box" pos="0 0 -.035" size=".1 .08 .005"/>
      <geom type="box" pos=".095 0 0" size=".005 .08 .04"/>
      <geom type="box" pos="-.095 0 0" size=".005 .08 .04"/>
      <geom type="box" pos="0 .075 0" size=".1 .005 .04"/>
      <geom type="box" pos="0 -.075 0" size=".1 .005 .04"/>
    </body>
  </body>
</worldbody></mujoco>
"""


@pytest.fixture
def scene():
    model = mujoco.MjModel.from_xml_string(SCENE)
    data = mujoco.MjData(model)
    data.qpos[-1] = 0.05
    mujoco.mj_forward(model, data)
    return MujocoScene(model, data, subtree(model, "robot"), np.array([-0.5, 0.0, 0.5]))


def test_shapes_are_inferred_and_the_robot_table_and_floor_left_out(scene):
    entities = scene.entities()
    assert {name: (entity.shape, entity.fixed) for name, entity in entities.items()} == {
        "brick": ("box", False),
        "can": ("cylinder", False),
        "chest": ("box", True),
        "drawer": ("bin", False),
    }
    assert entities["drawer"].wall == pytest.approx(0.01)
    assert scene.table_z() == pytest.approx(0.0, abs=1e-9)


def test_a_box_is_in_the_base_frame_with_its_own_z_up(scene):
    box = Box.of(scene.keypoints()["brick"])
    np.testing.assert_allclose(box.centre, (0.5, 0.0, 0.02), atol=1e-9)
    np.testing.assert_allclose(box.rotation[:, 2], (0, 0, 1), atol=1e-9)
    np.testing.assert_allclose(np.abs(box.rotation) @ box.half, (0.03, 0.05, 0.02), atol=1e-9)


def test_a_joint_is_stated_from_where_it_is_now(scene):
    joint = scene.entities()["drawer"].joint
    assert (joint.type, joint.axis, joint.parent) == ("slide", (1, 0, 0), "chest")
    assert joint.range == pytest.approx((-0.05, 0.15))
    assert scene.entities()["brick"].joint is None


def test_the_recorder_keeps_tracks_and_the_way_that_the_hand_presses(scene):
    recorder = Recorder(scene, subtree(scene.model, "finger"))
    recorder.record()
    scene.data.qpos[1] += 0.1
    mujoco.mj_forward(scene.model, scene.data)
    recorder.record()
    demo = recorder.demonstration()
    (touch,) = demo.hand[0].touches
    assert (touch.entity, demo.hand[1].touches) == ("brick", ())
    np.testing.assert_allclose(touch.point, (0.47, 0.0, 0.02), atol=1e-3)
    np.testing.assert_allclose(touch.pressing, (1, 0, 0), atol=1e-6)
    np.testing.assert_allclose(
        np.diff(demo.tracks["brick"], axis=0)[0], [(0.1, 0, 0)] * 8, atol=1e-9
    )

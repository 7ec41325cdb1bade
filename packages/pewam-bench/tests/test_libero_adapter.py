"""Only development start states are run here."""

import gc
import importlib.util
import weakref

import numpy as np
import pytest

if importlib.util.find_spec("libero") is None:
    pytest.skip("needs the libero extra", allow_module_level=True)

import h5py
from pewam_bench.benchmark import Start
from pewam_bench.libero.robot import LiberoRobot
from pewam_bench.libero.tasks import Task
from pewam_bench.libero.variations import edit_gains
from pewam_bench.libero.world import shared_world
from pewam_bench.registry import find_benchmark
from pewam_control import loop
from pewam_control.geometry import angle, from_rotvec
from pewam_control.policies import load_policy
from pewam_control.protocols import HAND_DOWN, SetupError, Target

BOWL = Task("goal", 1)


def open_trial(protocol="heldout", cell="goal-1", **options):
    return find_benchmark(f"libero-{protocol}").open(Start(cell, 0, dev=True, **options))


def run(trial):
    def referee(step):
        trial.after_step(step.index + 1)
        return trial.succeeded()

    settings = loop.Settings(max_steps=trial.max_steps)
    loop.run(trial.program, trial.robot, trial.scene, load_policy("geometric"), settings, referee)
    return trial.succeeded() or trial.finish()


def test_fast_stepping_follows_robosuites_own():
    world, demo = open_trial().world, BOWL.demos()[0]
    ends = []
    for own in (True, False):
        world.reset(demo.state, 0)
        world.env.robots[0].controller.update(force=True)
        for action in demo.actions[:30]:
            (world.env if own else world.stepper).step(action)
        ends.append(world.data.qpos.copy())
    assert np.abs(ends[0][:7] - demo.state[1:8]).max() > 0.1
    np.testing.assert_allclose(*ends, atol=1e-5)


def test_the_hand_follows_a_ramp_and_ends_on_it():
    robot = LiberoRobot(open_trial().world)
    start = robot.state()
    assert angle(start.rotation, HAND_DOWN) < 0.2
    errors = []
    for step in np.minimum(np.arange(1, 26), 14):
        rotation = from_rotvec(np.array([0, 0, 0.04 * step])) @ start.rotation
        target = Target(start.position + step * np.array([0.004, 0.008, -0.004]), rotation, 0.05)
        robot.command(target)
        errors.append(np.linalg.norm(robot.state().position - target.position))
    assert max(errors[8:14]) < 0.003
    assert errors[-1] < 0.0005
    assert angle(robot.state().rotation, rotation) < 0.01
    assert robot.state().opening == pytest.approx(0.05, abs=0.006)


def test_the_demonstration_compiles_and_runs_from_another_start():
    trial = open_trial()
    (stage,) = trial.program.stages
    assert (stage.entity, stage.relative_to) == ("akita_black_bowl_1_main", "flat_stove_1_main")
    assert trial.program.entities[stage.entity].shape == "vessel"
    assert (trial.seed, trial.succeeded(), trial.finish()) == (30, False, False)
    assert run(open_trial())


def test_an_episode_does_not_depend_on_the_one_before():
    ends = []
    for _ in range(2):
        trial = open_trial()
        assert len(list(trial.replay())) == len(BOWL.demos()[0].actions)
        ends.append(trial.world.data.qpos.copy())
    np.testing.assert_array_equal(*ends)


def test_a_process_keeps_one_world_and_each_camera_has_depth():
    from pewam_bench.libero.pixels import _camera

    held, depths = [], []
    gc.disable()
    try:
        for index in (0, 2, 8, 1):
            world = shared_world(Task("goal", index))
            view = _camera(world).views(world.data.qpos, 0.0, np.random.default_rng(0))[0]
            depths.append(np.median(view.frame.depth))
            held += [weakref.ref(world.env), weakref.ref(_camera(world))]
            del world
        assert [each() is not None for each in held] == [False] * 6 + [True] * 2
    finally:
        gc.enable()
    assert 0.7 < depths[0] < 1.2
    assert depths == pytest.approx([depths[0]] * 4, abs=0.02)


def test_the_push_is_5_cm_at_step_16():
    trial = open_trial("push")
    places = []
    for step in (15, 16, 17):
        trial.after_step(step)
        places.append(trial.scene.keypoints()[trial.program.stages[0].entity].mean(0))
    np.testing.assert_allclose(
        np.linalg.norm(np.diff(places, axis=0), axis=1), (0.05, 0), atol=1e-9
    )


def test_edits_are_measured_from_what_happened():
    shifted = open_trial("edits", "shift-5cm")
    assert run(shifted)
    assert shifted.metrics()["placed_m"] == pytest.approx(-0.05, abs=0.01)
    turned = open_trial("edits", "turn+45deg")
    assert turned.metrics()["turned_deg"] == 0
    assert run(turned)
    assert turned.metrics()["turned_deg"] == pytest.approx(45, abs=5)


def test_gains_are_slopes():
    episodes = [{"shift_m": x, "placed_m": 0.7 * x + 0.01, "rested_m": x} for x in (-0.1, 0, 0.1)]
    gains = {"shift_slope": 0.7, "shift_slope_at_rest": 1.0}
    assert edit_gains([*episodes, {}]) == pytest.approx(gains)


def test_another_arm_runs_the_same_program():
    assert run(open_trial("arms", "ur5e"))


def test_an_official_file_places_the_furniture_and_a_failed_demo_is_passed_over(tmp_path):
    world, demo = open_trial().world, BOWL.demos()[0]
    world.reset(demo.state, seed=3)
    stove = world.scene.keypoints()["flat_stove_1_main"]
    bodies = "".join(
        f'<body name="{body.name}" pos="{str(body.pos)[1:-1]}" quat="{str(body.quat)[1:-1]}"/>'
        for body in map(world.model.body, range(1, world.model.nbody))
    )
    (tmp_path / "libero_goal").mkdir()
    with h5py.File(tmp_path / "libero_goal" / f"{BOWL.name}_demo.hdf5", "w") as file:
        for index, actions in enumerate([demo.actions[:20], demo.actions]):
            group = file.create_group(f"data/demo_{index}")
            group["states"], group["actions"] = demo.state[None], actions
            group.attrs["model_file"] = f"<mujoco><worldbody>{bodies}</worldbody></mujoco>"
    program = open_trial(demos=tmp_path).program
    np.testing.assert_allclose(program.entities["flat_stove_1_main"].keypoints, stove, atol=1e-4)
    assert program.stages[0].relative_to == "flat_stove_1_main"


def test_a_missing_or_broken_official_file_is_named(tmp_path):
    with pytest.raises(SetupError, match="has no libero_goal/put_the_bowl_on_the_stove_demo"):
        find_benchmark("libero-heldout").prepare(tmp_path)
    (tmp_path / f"{BOWL.name}_demo.hdf5").write_text("<html>Not found</html>")
    with pytest.raises(SetupError, match="is not a LIBERO demonstration file"):
        open_trial(demos=tmp_path)

"""Only classes outside the ML10 and ML45 test sets are run here, on development layouts."""

from pathlib import Path

import numpy as np
import pytest

env_dict = pytest.importorskip("metaworld.env_dict", reason="needs the metaworld extra")

from pewam_bench.benchmark import Start  # noqa: E402
from pewam_bench.metaworld import classes, expert, tasks, trial  # noqa: E402
from pewam_bench.metaworld.tasks import DEMO_SEEDS  # noqa: E402
from pewam_bench.metaworld.world import MARKER  # noqa: E402
from pewam_bench.records import read_records  # noqa: E402
from pewam_control.protocols import Target  # noqa: E402


def world_of(name):
    return tasks.task_of(name, dev=True).world(trial.DEV_SEED)


def run(bench, *arguments):
    return bench("run", "metaworld-40", "--dev", "--episodes", 2, "--workers", 1, *arguments)[1]


def test_the_lists_of_classes_are_meta_worlds_own():
    def names(ours):
        return sorted(f"{name}-v3" for name in ours)

    assert names(classes.ML10_TEST) == sorted(env_dict.ML10_V3["test"])
    assert names(classes.ML45_TEST) == sorted(env_dict.ML45_V3["test"])
    assert names(classes.ALL) == sorted(env_dict.ALL_V3_ENVIRONMENTS)


def test_a_layout_follows_from_its_seed_and_is_not_the_demonstrations():
    a, b, again = (trial.MetaWorldTrial(Start("pick-place", i, dev=True)) for i in (0, 1, 0))
    assert a.seed not in DEMO_SEEDS
    for name in ("obj", MARKER):
        live = a.scene.keypoints()[name]
        assert np.array_equal(live, again.scene.keypoints()[name])
        assert np.abs(live - b.scene.keypoints()[name]).max() > 0.005
        assert np.abs(live - a.program.entities[name].keypoints).max() > 0.005


def test_the_hand_tracks_its_targets_and_time_runs_out_at_500_steps():
    world = world_of("pick-place")
    start = world.state()
    assert start.rotation[:, 2] == pytest.approx([0, 0, -1], abs=0.1)
    for step in range(1, 300):
        target = start.position + min(step, 15) * np.array([0.008, 0.004, 0.004])
        world.command(Target(target, start.rotation, 0.05))
        assert np.linalg.norm(world.state().position - target) < (0.015 if step < 25 else 0.003)
    assert world.state().opening == pytest.approx(0.05, abs=0.001)
    assert (world.env.curr_path_length, world.success) == (500, False)


@pytest.mark.parametrize("name", ["pick-place", "window-open"])
def test_one_demonstration_solves_other_layouts(bench, name):
    assert run(bench, "--cell", name, "--policy", "geometric")["successes"] == 2


def test_the_first_keypoints_show_a_joint_that_the_reset_has_moved():
    world = world_of("window-close")
    first = world.keypoints()
    world.act(np.zeros(4))
    for name, keypoints in world.keypoints().items():
        np.testing.assert_allclose(first[name], keypoints, atol=0.002)


def test_pads_that_are_forced_apart_are_recorded_no_wider_than_they_open(monkeypatch):
    world = world_of("pick-place")
    monkeypatch.setattr(world, "_gap", lambda: 0.09)
    assert 0.087 < np.linalg.norm(np.subtract(*world.fingertips())) < world.limits.max_opening


@pytest.fixture
def demonstrate_on(monkeypatch):
    def forget():
        expert.program_of.cache_clear()
        expert.recording_of.cache_clear()

    forget()
    yield lambda seed: monkeypatch.setattr(tasks, "DEMO_SEEDS", [seed])
    forget()


def test_a_damped_handle_that_slips_is_pulled_again_slowly(bench, demonstrate_on):
    demonstrate_on(30)
    assert run(bench, "--cell", "handle-pull", "--policy", "geometric")["successes"] == 2


def test_a_shut_hand_wedged_in_a_handle_compiles_to_a_push(demonstrate_on):
    demonstrate_on(40)
    assert [stage.contact.mode for stage in expert.program_of("door-open").stages] == ["push"]


@pytest.mark.parametrize(("seed", "successes"), [(DEMO_SEEDS[0], 1), (trial.DEV_SEED, 0)])
def test_replay_solves_the_demonstrations_own_layout_only(bench, monkeypatch, seed, successes):
    monkeypatch.setattr(trial, "DEV_SEED", seed)
    result = run(bench, "--cell", "pick-place", "--policy", "replay", "--episodes", 1)
    assert result["successes"] == successes


def test_a_class_with_no_program_counts_as_failed_and_is_listed(bench):
    result = run(bench, "--cell", "reach", "--policy", "geometric")
    assert (result["successes"], result["episodes"], result["no_program"]) == (0, 2, ["reach"])
    assert "was moved" in read_records(Path(result["records"]))[0].detail


@pytest.mark.parametrize("cell", ["crank-2", "handled-7"])
def test_a_generated_class_is_demonstrated_compiled_and_solved(bench, cell):
    result = bench("run", "metaworld-generated", "--dev", "--cell", cell, "--workers", 1)[1]
    assert (result["successes"], result["episodes"]) == (2, 2)

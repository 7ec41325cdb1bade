"""Jitter and push."""

from dataclasses import replace
from pathlib import Path

import effect_spec
import numpy as np
import pytest
from effect_spec import Entity, templates
from pewam_control.geometry import Box, norm
from pewam_control.protocols import SetupError, Target
from pewam_control.sim import Simulation
from pewam_control.sim.layout import Layout

EXAMPLES = Path(__file__).parents[3] / "examples"
BLOCK = templates.pick_and_place((0.5, -0.2, 0), (0.5, 0.2, 0))


def with_entity(program, name, centre, size, **fields):
    points = Box(np.array(centre), np.eye(3), np.array(size) / 2).keypoints().tolist()
    entity = Entity(tuple(map(tuple, points)), **fields)
    return replace(program, entities={**program.entities, name: entity})


def draws(program, radius=0.08, count=150):
    limits, found = Simulation(program).limits, []
    for seed in range(count):
        layout = Layout(program, limits)
        layout.jitter(radius, np.random.default_rng(seed))
        found.append(layout.offsets)
    return {name: np.array([offsets[name] for offsets in found]) for name in program.entities}


def gap(offset, half_sum):
    """Between two axis-aligned footprints."""
    return norm(np.maximum(np.abs(offset[:, :2]) - half_sum, 0))


def test_jitter_is_uniform_in_its_disc():
    offsets = draws(BLOCK)["object"]
    assert norm(offsets).max() <= 0.08
    assert norm(offsets).mean() == pytest.approx(0.08 * 2 / 3, abs=0.004)
    np.testing.assert_allclose(offsets.mean(0), 0, atol=0.008)


def test_jitter_keeps_room_around_starts_and_ends():
    program = with_entity(BLOCK, "near", (0.5, -0.3, 0.02), [0.04] * 3, fixed=True)
    offsets = draws(with_entity(program, "loose", (0.5, 0.38, 0.02), [0.04] * 3))
    assert not offsets["near"].any()
    assert gap(offsets["object"] + np.array([0, 0.1, 0]), 0.04).min() == pytest.approx(
        0.06, abs=0.004
    )
    assert gap(offsets["loose"] + np.array([0, 0.18, 0]), 0.04).min() == pytest.approx(
        0.11, abs=0.004
    )


def test_jitter_keeps_an_entity_on_its_shelf_and_a_load_on_its_tray():
    raised = templates.pick_and_place((0.5, -0.2, 0.1), (0.5, 0.2, 0))
    raised = replace(raised, entities={"object": raised.entities["object"]})
    shelved = draws(with_entity(raised, "shelf", (0.5, -0.2, 0.05), [0.1] * 3, fixed=True))
    assert 0.025 < np.abs(shelved["object"]).max() <= 0.03
    carried = draws(with_entity(raised, "tray", (0.5, -0.2, 0.05), [0.1] * 3), count=10)
    assert norm(carried["tray"]).min() > 0
    np.testing.assert_array_equal(carried["object"], carried["tray"])


def test_a_jointed_entity_moves_only_with_its_parent():
    program = effect_spec.load(EXAMPLES / "drawer.json")
    assert not draws(program, count=3)["drawer"].any()
    cabinet = replace(program.entities["cabinet"], fixed=False)
    program = replace(program, entities={**program.entities, "cabinet": cabinet})
    sim = Simulation(program, jitter=0.05)
    assert norm(sim.offsets["cabinet"]) > 0.005
    expected = program.entities["drawer"].keypoints + sim.offsets["cabinet"]
    np.testing.assert_allclose(sim.keypoints()["drawer"], expected, atol=1e-3)


def test_jitter_stays_within_reach():
    far = templates.pick_and_place((0.74, 0, 0), (0.5, 0.2, 0))
    assert norm(draws(far)["object"] + np.array([0.74, 0, 0])).max() <= 0.74


@pytest.mark.parametrize("shape", ["box", "cylinder", "vessel"])
def test_a_push_slides_a_tall_entity_at_step_16_without_toppling_it(shape):
    program = templates.pick_and_place(
        (0.5, -0.2, 0), (0.5, 0.2, 0), size=(0.035, 0.035, 0.14), shape=shape
    )
    sim = Simulation(program, push=0.05, seed=3)
    state = sim.state()
    for _ in range(40):
        sim.command(Target(state.position, state.rotation, state.opening))
    moved = [snapshot.keypoints[0] - sim.history[0].keypoints[0] for snapshot in sim.history]
    assert norm(moved[16]).max() < 1e-4 < norm(moved[17]).min()
    np.testing.assert_allclose(norm(moved[-1]), 0.05, atol=0.002)
    assert sim.pushed_m == pytest.approx(norm(moved[-1].mean(0)), abs=0.001)


@pytest.mark.parametrize("option", ["jitter", "push"])
@pytest.mark.parametrize("metres", [-0.01, 5.0, float("nan"), float("inf")])
def test_bad_distances_are_refused(option, metres):
    with pytest.raises(SetupError, match=f"{option} is {metres}"):
        Simulation(BLOCK, **{option: metres})


def test_jitter_keeps_room_between_every_pair_in_a_crowd():
    crowd = BLOCK
    centres = np.array([(0.7 + 0.17 * (i // 5), 0.17 * (i % 5), 0.02) for i in range(25)])
    for i, centre in enumerate(centres):
        crowd = with_entity(crowd, str(i), centre, [0.04] * 3)
    offsets = draws(crowd, count=4)
    moves = np.stack([offsets[str(i)] for i in range(25)], 1)
    first, second = np.triu_indices(25, 1)
    apart = ((centres + moves)[:, first] - (centres + moves)[:, second]).reshape(-1, 3)
    assert 0.11 <= gap(apart, 0.04).min() < 0.112
    assert norm(moves).mean() > 0.02


def test_a_seed_keeps_its_offsets_since_benchmark_records_depend_on_them():
    offsets = draws(effect_spec.load(EXAMPLES / "stack.json"), count=2)
    found = [offset[1, :2] for offset in offsets.values()]
    np.testing.assert_allclose(
        found, [[0.011138, -0.046562], [-0.004516, 0.046355], [0.001834, -0.038974]], atol=1e-6
    )

from dataclasses import replace
from pathlib import Path

import pytest

import effect_spec

CASES = Path(__file__).parents[1] / "conformance"


@pytest.fixture
def case():
    """Loads a valid conformance case by name."""
    return lambda name: effect_spec.load(CASES / "valid" / f"{name}.json")


@pytest.fixture
def cup():
    """An 8 cm cup, carried by its rim onto a saucer 30 cm along y."""
    program = effect_spec.templates.pick_and_place(
        (0.5, -0.15), (0.5, 0.15), size=(0.08, 0.08, 0.09), shape="vessel", entity="cup"
    )
    corners = tuple((x, y, z) for x in (0.43, 0.57) for y in (0.08, 0.22) for z in (0.0, 0.002))
    return replace(
        program,
        entities={**program.entities, "saucer": effect_spec.Entity(corners, "cylinder")},
        stages=(replace(program.stages[0], relative_to="saucer"),),
    )


@pytest.fixture
def cup_file(cup, tmp_path):
    effect_spec.save(cup, tmp_path / "cup.json")
    return tmp_path / "cup.json"

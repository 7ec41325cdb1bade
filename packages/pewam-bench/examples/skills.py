"""Two families of tasks in the built-in simulator, for trying out training.

SHELF: a book lies partly under a low shelf and must end on top of it. Its track slides it out
first; with the terminal alone (`--policy pewam-terminal`), a policy has to know to do so.
PLACE: a block of any size and heading goes onto a plate.

    pewam-bench run packages/pewam-bench/examples/skills.py:SHELF --policy pewam-terminal
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
from effect_spec import Contact, Entity, Program, Stage, edits, templates
from numpy.random import Generator
from pewam_bench.benchmark import Benchmark, Start, Trial
from pewam_bench.pinch.trial import SimulatedTrial


def standing(x: float, y: float, z: float, size: tuple[float, float, float]) -> tuple:
    """The keypoints of a box, from the middle of its underside."""
    sides = (x - size[0] / 2, x + size[0] / 2), (y - size[1] / 2, y + size[1] / 2)
    return tuple(product(*sides, (z, z + size[2])))


def shelf(rng: Generator) -> Program:
    length, width, height = size = rng.uniform([0.13, 0.03, 0.02], [0.16, 0.05, 0.03]).tolist()
    under, gap, aside = rng.uniform([0.045, 0.008, -0.03], [0.06, 0.02, 0.03]).tolist()
    top, x = height + gap + 0.015, under - length / 2
    out, end, high = x - under - 0.025, 0.08, top + 0.04
    way = [(x, 0, 0), (x - 0.005, 0, 0.003), (out, 0, 0.003), (out, 0, high)]
    track = tuple(standing(*at, size) for at in [*way, (end, aside, high), (end, aside, top)])
    grip = tuple((under - length + 0.03, side * width / 2, height / 2) for side in (-1, 1))
    entities = {
        "book": Entity(track[0]),
        "shelf": Entity(standing(0.08, 0, height + gap, (0.16, 0.2, 0.015)), fixed=True),
    }
    program = Program(entities, (Stage("book", Contact(grip), track[-1], track),), name="shelve it")
    x, y, degrees = rng.uniform([0.5, -0.15, -45], [0.6, 0.15, 45]).tolist()
    return edits.transform(program, (x, y, 0), degrees)


def place(rng: Generator) -> Program:
    start = rng.uniform([0.38, -0.25, 0], [0.62, -0.08, 0]).tolist()
    x, y = rng.uniform([0.38, 0.08], [0.62, 0.25]).tolist()
    size, yaw = rng.uniform(0.03, 0.06, 3).tolist(), float(rng.uniform(-45, 45))
    program = templates.pick_and_place(start, (x, y, 0.012), size=size, entity="block", yaw=yaw)
    plate = Entity(standing(x, y, 0, (0.12, 0.12, 0.012)), "cylinder")
    entities = {"block": program.entities["block"], "plate": plate}
    stage = replace(program.stages[0], relative_to="plate")
    return Program(entities, (stage,), name="put the block on the plate")


def family(draw: Callable[[Generator], Program], description: str) -> Benchmark:
    def open_trial(start: Start) -> Trial:
        seed = 2 * start.index + start.dev
        program = draw(np.random.default_rng(seed))
        return SimulatedTrial(program if start.tracked else edits.drop_track(program), seed)

    return Benchmark(draw.__name__, description, [draw.__name__], 30, open_trial)


SHELF = family(shelf, "A book goes from under a low shelf to the top of it.")
PLACE = family(place, "A block goes onto a plate.")

"""A class, whether Meta-World's or generated: its layouts, and its demonstrator's tries."""

import warnings
from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from typing import Any, Protocol

import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP
from pewam_control.geometry import Array

from pewam_bench.metaworld.generated.carries import CARRIES
from pewam_bench.metaworld.generated.environment import GeneratedEnv, model_of
from pewam_bench.metaworld.generated.mechanisms import MECHANISMS
from pewam_bench.metaworld.generated.scripts import script
from pewam_bench.metaworld.world import World

__all__ = ["DEMO_SEEDS", "Task", "task_of"]

DEMO_SEEDS = range(10)
"""The layouts on which a published expert tries."""
_KINDS = MECHANISMS | CARRIES
_compiled = lru_cache(maxsize=1)(mujoco.MjModel.from_xml_path)


class Task(Protocol):
    def world(self, seed: int) -> World:
        """The layout of this seed."""

    def tries(self) -> Iterator[tuple[World, Iterator[Array]]]:
        """The demonstrator's actions, each time in a fresh world. Use each before the next."""


class _CompiledOnce:
    """Gives each environment its own copy of the model, since compiling outlasts an episode."""

    fullpath: str

    def _initialize_simulation(self) -> tuple[Any, Any]:
        model = copy(_compiled(self.fullpath))
        return model, mujoco.MjData(model)


class _Published:
    def __init__(self, name: str) -> None:
        self._key = f"{name}-v3"

    def world(self, seed: int) -> World:
        original = ALL_V3_ENVIRONMENTS[self._key]
        return World(type(original.__name__, (_CompiledOnce, original), {})(), seed)

    def tries(self) -> Iterator[tuple[World, Iterator[Array]]]:
        for seed in DEMO_SEEDS:
            world = self.world(seed)
            yield world, self._expert(world)

    def _expert(self, world: World) -> Iterator[Array]:
        expert = ENV_POLICY_MAP[self._key]()
        while True:
            with warnings.catch_warnings():
                # Most experts warn that their own gains saturate the action.
                warnings.filterwarnings("ignore", "Constant")
                action = np.array(expert.get_action(world.observation.copy()))
            yield action


class _Generated:
    """A design at which 30 demonstrators fail is replaced by the next one."""

    def __init__(self, kind: str, number: int, *, dev: bool) -> None:
        self._kind = kind
        self._rng = np.random.default_rng([list(_KINDS).index(kind), number, dev])

    def world(self, seed: int) -> World:
        return World(GeneratedEnv(self._design, self._model), seed)

    def tries(self) -> Iterator[tuple[World, Iterator[Array]]]:
        for _ in range(10):
            self._design = _KINDS[self._kind](self._rng)
            self._model = model_of(self._design)
            for seed in self._rng.integers(1 << 30, size=30).tolist():
                errors = self._rng.normal(0, 0.003, 3) * np.array([[1], [-1], [0]])
                if all(self._succeeds(seed, error) for error in errors):
                    world = self.world(0)
                    yield world, script(world.env, seed, errors[-1])

    def _succeeds(self, seed: int, error: Array) -> bool:
        """Without forcing anything: the hand never meets the furniture."""
        world = self.world(0)
        model, data = world.env.model, world.env.data
        furniture, part = model.body("furniture").id, model.body("part").id
        for action in script(world.env, seed, error):
            world.act(action)
            pairs = model.geom_bodyid[data.contact.geom]
            if world.success or ((pairs == furniture).any(1) & (pairs != part).all(1)).any():
                break
        return world.success


def task_of(name: str, *, dev: bool) -> Task:
    """A generated class is called KIND-NUMBER, and `dev` draws another one under that name."""
    kind, _, number = name.rpartition("-")
    return _Generated(kind, int(number), dev=dev) if number.isdigit() else _Published(name)

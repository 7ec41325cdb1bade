"""Meta-World: one run of a class's scripted expert is compiled, then run on other layouts."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from effect_spec.extras import how_to_install
from pewam_control.protocols import SetupError

from pewam_bench.benchmark import Benchmark, Start, Trial
from pewam_bench.metaworld.classes import ALL, GENERATED, ML10_TEST, ML45_TEST, STUDIED

__all__ = ["BENCHMARKS"]


def _prepare(demos: Path | None) -> None:
    if find_spec("metaworld") is None:
        fix = how_to_install("pewam-bench[metaworld]", "bench")
        raise SetupError(f"Meta-World is not installed. {fix}")
    if demos:
        raise SetupError("Meta-World's demonstrations are its scripted experts. Leave out --demos.")


def _open(start: Start) -> Trial:
    from pewam_bench.metaworld.trial import MetaWorldTrial

    return MetaWorldTrial(start)


def _protocol(name: str, description: str, cells: Sequence[str], episodes: int) -> Benchmark:
    packages = ("mujoco", "metaworld")
    return Benchmark(name, description, cells, episodes, _open, prepare=_prepare, packages=packages)


BENCHMARKS = (
    _protocol("metaworld-ml10", "ML10's five test classes.", ML10_TEST, 30),
    _protocol("metaworld-ml45", "ML45's five test classes.", ML45_TEST, 30),
    _protocol("metaworld-50", "All 50 classes.", ALL, 10),
    _protocol("metaworld-40", "The classes in neither test set, for development.", STUDIED, 10),
    _protocol("metaworld-generated", "Random classes for the same arm.", GENERATED, 2),
)

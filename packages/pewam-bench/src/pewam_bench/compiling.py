"""How every benchmark counts a demonstration that gives no program."""

from collections.abc import Iterator
from contextlib import contextmanager

from effect_perception import CompileError
from effect_perception.errors import InputError

from pewam_bench.benchmark import NoProgram

__all__ = ["refusal_is_no_program"]


@contextmanager
def refusal_is_no_program() -> Iterator[None]:
    try:
        yield
    except (CompileError, InputError) as error:
        raise NoProgram(str(error)) from error

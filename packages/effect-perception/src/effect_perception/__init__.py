"""Compile what happened to the objects into an effect program."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from effect_perception.compiler import compile_program
    from effect_perception.demonstration import CompileError, Demonstration, Hand, Touch

__all__ = ["CompileError", "Demonstration", "Hand", "Touch", "compile_program"]

if not TYPE_CHECKING:

    def __getattr__(name):
        """SciPy loads on first use, and not for the command's --help."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = "compiler" if name == "compile_program" else "demonstration"
        return getattr(import_module(f"{__name__}.{home}"), name)

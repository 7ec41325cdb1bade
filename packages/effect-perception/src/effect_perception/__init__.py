"""Compile what happened to the objects into an effect program."""

from effect_perception.compiler import compile_program
from effect_perception.demonstration import CompileError, Demonstration, Hand, Touch

__all__ = ["CompileError", "Demonstration", "Hand", "Touch", "compile_program"]

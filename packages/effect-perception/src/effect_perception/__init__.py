"""Compile what happened to the objects into an effect program."""

from effect_perception.demonstration import CompileError, Demonstration, Hand, Touch

__all__ = ["CompileError", "Demonstration", "Hand", "Touch"]

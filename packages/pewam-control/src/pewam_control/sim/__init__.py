"""The built-in simulator: any program, tried in MuJoCo on a scene made from its own entities."""

from pewam_control.sim.check import find_problems
from pewam_control.sim.judge import Verdict
from pewam_control.sim.simulation import Simulation
from pewam_control.sim.trial import Result, simulate

__all__ = ["Result", "Simulation", "Verdict", "find_problems", "simulate"]

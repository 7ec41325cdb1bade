"""Benchmarks, baselines and reports for PEWAM."""

__all__ = ["POLICIES"]

POLICIES = ("pewam", "pewam-terminal", "geometric", "replay")

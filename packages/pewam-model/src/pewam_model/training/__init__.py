"""Training: the objective, the optimiser, checkpoints and the loop."""

__all__: list[str] = []

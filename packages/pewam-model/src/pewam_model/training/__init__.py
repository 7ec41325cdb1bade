"""Training: the objective, the optimiser, checkpoints and the loop."""

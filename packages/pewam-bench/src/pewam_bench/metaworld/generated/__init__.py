"""Classes that are drawn from a seed, for Meta-World's Sawyer. None comes from Meta-World."""

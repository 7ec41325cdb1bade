"""Random pinch programs in the built-in simulator."""

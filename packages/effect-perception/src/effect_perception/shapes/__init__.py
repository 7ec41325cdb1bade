"""An object's box and shape, from the side of it that one camera sees."""

from effect_perception.shapes.cloud import surface_of
from effect_perception.shapes.fit import fit_entity, shape_of

__all__ = ["fit_entity", "shape_of", "surface_of"]

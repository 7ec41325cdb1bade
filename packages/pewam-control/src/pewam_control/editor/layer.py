"""A part of the 3D scene that is drawn afresh as a whole."""

from itertools import count

import viser

__all__ = ["Layer"]


class Layer:
    """Each drawing goes under a new node name.

    A browser remembers a removed node's pose by its name, and viser sends no pose that is the
    identity. So a node made again under its old name would appear as it was last posed or dragged.
    """

    def __init__(self, scene: viser.SceneApi, name: str) -> None:
        self._scene, self._names = scene, (f"/{name}{number}" for number in count())
        self.root = scene.add_frame(next(self._names), show_axes=False)

    def clear(self) -> str:
        """Remove what was drawn, and return the node to draw under next."""
        self.root.remove()
        self.root = self._scene.add_frame(next(self._names), show_axes=False)
        return self.root.name

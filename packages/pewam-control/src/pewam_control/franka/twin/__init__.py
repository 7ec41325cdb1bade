"""franky-sim, the protocol simulator, with a program's scene, cameras and faults to inject.

Nothing is imported here, so that each of its processes loads only what it needs.
"""

__all__: list[str] = []

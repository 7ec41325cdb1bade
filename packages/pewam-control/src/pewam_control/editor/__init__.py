"""`pewam-edit`: a 3D page on which to edit a program and try it in the simulator."""

__all__: list[str] = []

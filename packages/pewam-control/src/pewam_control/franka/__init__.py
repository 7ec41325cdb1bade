"""A Franka arm through franky. It is tested against the protocol simulator, not on hardware.

Nothing is imported here, so that the commands start quickly and franky stays optional.
"""

__all__: list[str] = []

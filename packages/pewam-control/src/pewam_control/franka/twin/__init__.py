"""franky-sim, the protocol simulator, furnished with a program's scene and with faults to inject."""

from pewam_control.franka.twin.client import Twin
from pewam_control.franka.twin.network import private_network

__all__ = ["Twin", "private_network"]

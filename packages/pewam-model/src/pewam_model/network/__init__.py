"""The network. It takes base-frame metres, so its features are inside the exported graph."""

from pewam_model.network.model import Network
from pewam_model.network.streams import QUERIES, STREAMS

__all__ = ["QUERIES", "STREAMS", "Network"]

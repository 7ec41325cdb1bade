"""Runs a two-core Ray cluster on loopback, prints its address, and ends when stdin closes."""

import os
import sys

import ray
from ray._private.node import Node

# Even with usage statistics off, Ray's dashboard process asks cloud metadata addresses which
# cloud it is in. Tasks do not need that process, so it is not started.
assert (
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
)
assert hasattr(Node, "start_api_server")
Node.start_api_server = lambda *_, **__: None

context = ray.init(
    address="local",
    num_cpus=2,
    include_dashboard=False,
    object_store_memory=100 << 20,
    logging_level="ERROR",
    _temp_dir=sys.argv[1],
)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()

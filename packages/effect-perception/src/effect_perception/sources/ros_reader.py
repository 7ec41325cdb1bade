"""The topics of a ROS 1 bag, or of a ROS 2 bag in SQLite or MCAP, through `rosbags`."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from effect_perception.errors import InputError, require

__all__ = ["Bag"]


@cache
def _types(store: str) -> Any:
    """The standard definitions. A bag's own would all be parsed, and some are faulty."""
    typesys = require("rosbags.typesys", "video")
    types = typesys.get_typestore(typesys.Stores[store])
    if (name := "tf2_msgs/msg/TFMessage") not in types.types:
        types.register(
            typesys.get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name)
        )
    return types


@dataclass(frozen=True)
class Bag:
    path: Path

    @property
    def _is_ros1(self) -> bool:
        return self.path.suffix.lower() == ".bag"

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        module = require("rosbags.rosbag1" if self._is_ros1 else "rosbags.rosbag2", "video")
        try:
            with module.Reader(self.path) as reader:
                yield reader
        # A damaged file raises whatever SQLite, a decompressor or a parser makes of it.
        except Exception as error:
            raise InputError(
                f"Cannot read {self.path} as a RealSense or ROS bag ({str(error).rstrip('.')}). "
                "If recording was cut off, reindex it with `rosbag reindex` or `ros2 bag reindex`, "
                "or record it again."
            ) from error

    def topics(self) -> dict[str, tuple[str, int]]:
        """The short name of each topic's type, and how many messages it has, if it has any."""
        found: dict[str, tuple[str, int]] = {}
        with self._reader() as reader:
            for each in reader.connections:
                if count := each.msgcount + found.get(each.topic, ("", 0))[1]:
                    found[each.topic] = each.msgtype.rpartition("/")[2], count
        return found

    def messages(self, topic: str) -> Generator[tuple[float, Any]]:
        """Each with its header's time in seconds, or that of its arrival if it has none."""
        types = _types("ROS1_NOETIC" if self._is_ros1 else "LATEST")
        deserialize = types.deserialize_ros1 if self._is_ros1 else types.deserialize_cdr
        with self._reader() as reader:
            ours = [connection for connection in reader.connections if connection.topic == topic]
            for connection, arrival_ns, data in reader.messages(ours) if ours else ():
                message = deserialize(data, connection.msgtype)
                stamp = message.header.stamp if hasattr(message, "header") else None
                yield (stamp and stamp.sec + stamp.nanosec / 1e9) or arrival_ns / 1e9, message

    def first(self, topic: str, count: int = 1) -> list[tuple[float, Any]]:
        with closing(self.messages(topic)) as messages:
            return list(islice(messages, count))

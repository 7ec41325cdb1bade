"""RealSense `.db3` and `.bag` files.

A playback pipeline drops the first frames and pairs colour with the next frame's depth. So the
sensors are read directly, and their frames are paired here by time stamp.
"""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Semaphore, Thread
from typing import Any

from effect_perception.camera import Image
from effect_perception.camera.realsense import LOCAL_ONLY, frame_of
from effect_perception.errors import InputError, require
from effect_perception.sources.recording import Recording

__all__ = ["open_bag"]

_AHEAD = 6
"""Frames that the reading thread may be ahead by. The driver drops those beyond its pool of 16."""
_UNPAIRED = 8
_STALL_S = 20.0


@contextmanager
def _playback(path: Path) -> Iterator[tuple[Any, list[tuple[Any, list[Any]]]]]:
    """The device, and each sensor with its colour or depth profiles."""
    rs = require("pyrealsense2", "realsense")
    try:
        context = rs.context(LOCAL_ONLY)
        device = context.load_device(str(path))
        device.set_real_time(False)
        wanted = (rs.stream.color, rs.stream.depth)
        sensors = [
            (sensor, [p for p in sensor.get_stream_profiles() if p.stream_type() in wanted])
            for sensor in device.query_sensors()
        ]
        found = {profile.stream_type() for _, profiles in sensors for profile in profiles}
        if missing := [kind.name for kind in wanted if kind not in found]:
            raise InputError(f"{path} has no {missing[0]} stream. Record both colour and depth.")
        yield device, [(sensor, profiles) for sensor, profiles in sensors if profiles]
    except RuntimeError as error:
        raise InputError(
            f"Cannot read {path} as a RealSense recording ({error}). If recording was cut off, "
            "make it again with `effect-perception record`."
        ) from error


def _arrivals(path: Path) -> Generator[Any]:
    """Every colour and depth frame, in about the order of recording."""
    rs = require("pyrealsense2", "realsense")
    queue: SimpleQueue[Any] = SimpleQueue()
    room, leaving = Semaphore(_AHEAD), Event()

    def arrive(frame: Any) -> None:
        while not leaving.is_set():
            if room.acquire(timeout=0.05):
                frame.keep()
                queue.put(frame)
                return

    with _playback(path) as (device, sensors):
        # Playback begins with the first sensor's start, and would pass the other's first frames.
        device.pause()
        for sensor, profiles in sensors:
            sensor.open(profiles)
        for sensor, _ in sensors:
            sensor.start(arrive)
        # Resuming may not return until frames are being taken.
        (resuming := Thread(target=device.resume)).start()
        try:
            waited = 0.0
            while waited < _STALL_S:
                ended = device.current_status() == rs.playback_status.stopped
                try:
                    frame = queue.get(timeout=0.1)
                except Empty:
                    if ended:
                        return
                    waited += 0.1
                    continue
                waited = 0.0
                room.release()
                yield frame
            raise RuntimeError("playback stalled")
        finally:
            leaving.set()
            resuming.join()
            for sensor, _ in sensors:
                if sensor.get_active_streams():
                    sensor.stop()
                    sensor.close()


def _pairs(path: Path) -> Generator[tuple[Any, Any]]:
    """Colour with the depth that was taken within half a frame period of it."""
    colors: list[Any] = []
    depths: list[Any] = []
    with closing(_arrivals(path)) as frames:
        for frame in frames:
            waiting = depths if frame.is_depth_frame() else colors
            waiting[:] = [*waiting[-_UNPAIRED:], frame]
            while colors and depths:
                gap = colors[0].get_timestamp() - depths[0].get_timestamp()
                if abs(gap) <= 500 / max(colors[0].profile.fps(), depths[0].profile.fps()):
                    yield colors.pop(0), depths.pop(0)
                else:
                    (depths if gap > 0 else colors).pop(0)


def open_bag(path: Path) -> Recording:
    rs = require("pyrealsense2", "realsense")

    def read() -> Generator[Image]:
        align, pair = rs.align(rs.stream.color), list[Any]()
        join = rs.processing_block(lambda _, to: to.frame_ready(to.allocate_composite_frame(pair)))
        joined: list[Any] = []
        join.start(joined.append)
        with closing(_pairs(path)) as pairs:
            for color, depth in pairs:
                pair[:] = depth, color
                join.invoke(depth)
                aligned = align.process(joined.pop().as_frameset())
                yield frame_of(aligned, color.get_timestamp() / 1000)
        if not pair:
            raise InputError(
                f"No colour frame of {path} has depth from the same moment. Record both streams "
                "from one camera, on one clock."
            )

    with _playback(path) as (device, sensors):
        rate = min(profile.fps() for _, profiles in sensors for profile in profiles)
        return Recording(read, round(device.get_duration().total_seconds() * rate) + 1)

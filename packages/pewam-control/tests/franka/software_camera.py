"""The camera's process, with librealsense's software device as the camera. Its depth stalls."""

import threading
import time
from functools import partial

import numpy as np
import pyrealsense2 as rs
from effect_perception.camera.realsense import LOCAL_ONLY, RealSense
from pewam_control.franka import camera_process

WIDTH, HEIGHT, LIVE_READS = 64, 48, 33
device, context, kept, streams, reads = rs.software_device(), rs.context(LOCAL_ONLY), [], [], []
device.register_info(rs.camera_info.serial_number, "123")
for uid, (kind, encoding, size) in enumerate([("depth", "z16", 2), ("color", "rgb8", 3)]):
    lens, stream, sensor = rs.intrinsics(), rs.video_stream(), device.add_sensor(kind)
    lens.width, lens.height, lens.ppx, lens.ppy, lens.fx, lens.fy = WIDTH, HEIGHT, 32, 24, 90, 90
    stream.type, stream.fmt = getattr(rs.stream, kind), getattr(rs.format, encoding)
    stream.width, stream.height, stream.fps, stream.bpp = WIDTH, HEIGHT, 30, size
    stream.index, stream.uid, stream.intrinsics = 0, uid, lens
    streams.append((sensor, sensor.add_video_stream(stream, True)))
streams[0][0].add_read_only_option(rs.option.depth_units, 0.001)
same = rs.extrinsics()
same.rotation, same.translation = np.eye(3).ravel().tolist(), [0, 0, 0]
streams[0][1].register_extrinsics_to(streams[1][1], same)
context.set_devices_changed_callback(lambda event: kept.append(event.get_new_devices()))
device.add_to(context)
rs.context = lambda *_: context


def stream_frames():
    images = np.full((HEIGHT, WIDTH), 750, np.uint16), np.full((HEIGHT, WIDTH, 3), 9, np.uint8)
    for number in range(10**6):
        for (sensor, profile), pixels in list(zip(streams, images, strict=True))[
            len(reads) > LIVE_READS :
        ]:
            frame = rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp = pixels, *pixels.strides[:2]
            frame.timestamp, frame.frame_number = number * 1000 / 30, number
            frame.domain, frame.depth_units = rs.timestamp_domain.hardware_clock, 0.001
            frame.profile = profile.as_video_stream_profile()
            sensor.on_video_frame(frame)
        time.sleep(0.01)


class Camera(RealSense):
    def read(self):
        if not reads:
            threading.Thread(target=stream_frames, daemon=True).start()
        reads.append(None)
        return super().read(5.0 if len(reads) <= LIVE_READS else 1.0)


camera_process.RealSense = partial(Camera, size=(WIDTH, HEIGHT))
camera_process.Reader().serve()

"""What ROS's image, camera and transform messages hold."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from effect_perception.camera import Intrinsics
from effect_perception.camera.lens import lens_for
from effect_perception.demonstration import Array
from effect_perception.errors import require

__all__ = ["color_of", "depth_of", "frame_name", "is_depth", "is_mono", "lens_of", "transform"]

_COLORS = {
    "rgb8": (3, None),
    "bgr8": (3, "BGR2RGB"),
    "8uc3": (3, "BGR2RGB"),
    "rgba8": (4, "RGBA2RGB"),
    "bgra8": (4, "BGRA2RGB"),
    "mono8": (1, "GRAY2RGB"),
    "8uc1": (1, "GRAY2RGB"),
    "yuv422": (2, "YUV2RGB_UYVY"),
    "uyvy": (2, "YUV2RGB_UYVY"),
    "yuv422_yuy2": (2, "YUV2RGB_YUY2"),
    "yuyv": (2, "YUV2RGB_YUY2"),
    **{f"bayer_{o}8": (1, f"Bayer{o.upper()}2RGB") for o in ("rggb", "bggr", "gbrg", "grbg")},
}
"""For each encoding, its bytes a pixel and OpenCV's conversion."""
_DEPTHS = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_PNG = b"\x89PNG"


def _encoding(message: Any) -> str:
    said = message.encoding if hasattr(message, "encoding") else message.format
    return str(said).partition(";")[0].strip().lower()


def is_depth(message: Any, topic: str) -> bool:
    """Infrared is 16-bit too."""
    infrared = {"ir", "infra1", "infra2", "confidence"} & {*topic.split("/")}
    return _encoding(message) in _DEPTHS and not infrared


def is_mono(message: Any) -> bool:
    return _encoding(message) in ("mono8", "8uc1", *_DEPTHS)


def frame_name(message: Any) -> str:
    return str(message.header.frame_id).lstrip("/")


def _pixels(message: Any, size: int) -> Array:
    """Bytes (height, width, size), less the padding of each row."""
    rows = message.data.reshape(message.height, message.step)[:, : message.width * size]
    return np.array(rows).reshape(message.height, message.width, size)


def _decompressed(data: Array, flag: int) -> Array:
    if not len(data) or (image := require("cv2", "video").imdecode(data, flag)) is None:
        raise ValueError("a compressed image is neither JPEG nor PNG")
    return np.asarray(image)


def color_of(message: Any) -> Array:
    cv2 = require("cv2", "video")
    if hasattr(message, "format"):
        return np.asarray(
            cv2.cvtColor(_decompressed(message.data, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
        )
    if (encoding := _encoding(message)) not in _COLORS:
        raise ValueError(
            f"its colour is {message.encoding}, and must be one of {', '.join(_COLORS)}"
        )
    size, conversion = _COLORS[encoding]
    pixels = _pixels(message, size)
    return cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}")) if conversion else pixels


def depth_of(message: Any) -> Array:
    """As stored: by ROS's convention, integers are millimetres and floats are metres."""
    kind = np.dtype(_DEPTHS[_encoding(message)])
    if not hasattr(message, "format"):
        stored = kind.newbyteorder(">" if message.is_bigendian else "<")
        return _pixels(message, kind.itemsize).view(stored)[..., 0].astype(kind)
    if (start := bytes(message.data[:32]).find(_PNG)) < 0:
        raise ValueError(f"its depth is {message.format!r}, and must be raw or PNG")
    counts = _decompressed(message.data[start:], require("cv2", "video").IMREAD_UNCHANGED)
    if counts.dtype != np.uint16:
        raise ValueError("its depth was compressed to 8 bits. Record it raw or as compressedDepth")
    if kind.kind == "u":
        return counts
    # compressedDepth keeps floats as quantised inverse depth, with two parameters before the PNG.
    scale, offset = np.frombuffer(bytes(message.data[4:12]), "<f4")
    return np.where(counts > 0, scale / (counts - offset), 0).astype(np.float32)


def lens_of(info: Any, topic: str, size: tuple[int, int]) -> Intrinsics | None:
    """The lens of the images on `topic`, or None if their camera was never calibrated."""
    fields = {name.lower(): value for name, value in vars(info).items()}
    if not fields["k"].any():
        return None
    made_for = (info.width, info.height)
    if (info.roi.width, info.roi.height) not in ((0, 0), made_for):
        raise ValueError("its camera_info has a roi. Give the cropped picture's as --intrinsics")
    if "rect" in topic.rpartition("/image")[2] and fields["p"].any():
        return lens_for(size, fields["p"][[0, 5, 2, 6]], made_for)
    return lens_for(size, fields["k"][[0, 4, 2, 5]], made_for, fields["d"], [info.distortion_model])


def transform(links: Iterable[Any], target: str, source: str) -> Array | None:
    """The 4x4 `target_from_source` through a tree of stamped transforms, if it joins the two."""
    parents = {str(link.child_frame_id).lstrip("/"): link for link in links}

    def from_root(frame: str) -> tuple[str, Array]:
        pose, left = np.eye(4), dict(parents)
        while link := left.pop(frame, None):
            step, shift, turn = np.eye(4), link.transform.translation, link.transform.rotation
            step[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
            step[:3, 3] = shift.x, shift.y, shift.z
            frame, pose = frame_name(link), step @ pose
        return frame, pose

    (root, to_target), (other, to_source) = from_root(target), from_root(source)
    return np.asarray(np.linalg.inv(to_target) @ to_source) if root == other else None

"""The static transforms in a ROS launch file, as MoveIt's hand-eye calibration saves them.

The file is parsed, and never run.
"""

import ast
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from effect_perception.camera.documents import numbers
from effect_perception.errors import InputError

__all__ = ["is_launch_file", "read_launch_file"]

_SHIFT, _ANGLES, _QUATERNION = ("x", "y", "z"), ("yaw", "pitch", "roll"), ("qx", "qy", "qz", "qw")


def is_launch_file(path: Path) -> bool:
    return path.name.lower().endswith((".launch", ".launch.xml", ".py"))


def _argument_lists(path: Path, text: str) -> list[list[str]]:
    if path.suffix.lower() != ".py":
        nodes = ElementTree.fromstring(text).iter("node")
        ours = [node for node in nodes if "static_transform_publisher" in node.attrib.values()]
        return [node.get("args", "").split() for node in ours]
    return [
        [str(item.value) if isinstance(item, ast.Constant) else "?" for item in node.elts]
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.List | ast.Tuple)
    ]


def _transform(path: Path, arguments: list[str]) -> dict[str, Any] | None:
    """From `--x 1 ...`, or from `x y z yaw pitch roll parent child`, or that with a quaternion."""
    named = {flag[2:]: value for flag, value in pairwise(arguments) if flag.startswith("--")}
    if not named.keys() & {*_SHIFT}:
        count = next((i for i, word in enumerate(arguments) if not len(numbers(word))), 0)
        if count not in (6, 7):
            return None
        names = (*_SHIFT, *(_ANGLES if count == 6 else _QUATERNION), "frame-id", "child-frame-id")
        named = dict(zip(names, arguments, strict=False))
    # The publisher takes whatever is left out as zero.
    keys = (*_SHIFT, *(_QUATERNION if "qw" in named else _ANGLES))
    values = numbers([named.get(key, 0) for key in keys])
    if not len(values):
        raise InputError(
            f"{path} computes its transform when it is launched. Write the numbers in."
        )
    frames = {key: named[key] for key in ("frame-id", "child-frame-id") if key in named}
    return dict(zip(keys, values.tolist(), strict=True)) | frames


def read_launch_file(path: Path) -> dict[str, Any]:
    """Each transform under the name of its child frame."""
    text = path.read_text(encoding="utf-8-sig")
    found = filter(None, (_transform(path, each) for each in _argument_lists(path, text)))
    document: dict[str, Any] = {"eye_on_hand": "EYE-IN-HAND" in text}
    for number, transform in enumerate(found, 1):
        document[f"{number} ({transform.get('child-frame-id', 'no child frame')})"] = transform
    return document

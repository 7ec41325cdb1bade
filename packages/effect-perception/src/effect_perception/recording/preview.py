"""Draws masks, boxes, tracks and contacts over a recording, as a contact sheet or a video."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from effect_perception.camera import Image, transformed
from effect_perception.demonstration import Array
from effect_perception.errors import require
from effect_perception.poses import Poses
from effect_perception.recording.evidence.masks import Window
from effect_perception.recording.evidence.odometry import warped
from effect_perception.recording.evidence.reading import reduced
from effect_perception.recording.evidence.sightings import Evidence, Key
from effect_perception.recording.pipeline import Compiled

__all__ = ["write_preview"]

_COLOURS = ((0, 220, 255), (255, 235, 0), (190, 110, 255), (255, 255, 255))
_TRACK, _TERMINAL, _CONTACT = (255, 140, 10), (10, 220, 90), (255, 25, 115)
_COLUMNS, _ROWS, _TILE = 4, 3, 400
_Colour = tuple[int, int, int]


def _line(canvas: Array, pixels: Array, colour: _Colour, thickness: int = 1) -> None:
    fixed = np.round(np.clip(pixels, -1e4, 1e4) * 16).astype(np.int32)
    cv2.polylines(canvas, [fixed], False, colour, thickness, cv2.LINE_AA, 4)


def _box(canvas: Array, corners: Array, colour: _Colour) -> None:
    for a, b in np.ndindex(len(corners), len(corners)):
        if a < b and (a ^ b).bit_count() == 1:
            _line(canvas, corners[[a, b]], colour)


def _label(canvas: Array, text: str, x: float, y: float, colour: _Colour) -> None:
    font, corner = cv2.FONT_HERSHEY_SIMPLEX, (round(x), round(y))
    (width, height), below = cv2.getTextSize(text, font, 0.45, 1)
    cv2.rectangle(canvas, (corner[0], corner[1] - height - 1, width, height + below), (0, 0, 0), -1)
    cv2.putText(canvas, text, corner, font, 0.45, colour, 1, cv2.LINE_AA)


def _draw_program(canvas: Array, result: Compiled, key: Key, frame: int) -> None:
    lens = result.view.lens.resized(*canvas.shape[1::-1])

    def pixels(points: object) -> Array:
        own = transformed(result.view.inverse, np.asarray(points, dtype=float))
        if key.placement.pose is None:
            return warped(key.placement.warp, lens.project(own))
        return lens.project(transformed(key.placement.pose, own))

    for number, stage in enumerate(result.program.stages):
        centres = np.mean(stage.track, axis=1)
        _line(canvas, pixels(centres), _TRACK, 2)
        _box(canvas, pixels(stage.terminal), _TERMINAL)
        start, now = Poses.fit(stage.track[0]), Poses.fit(result.tracks[stage.entity][frame])
        # The contact rides on the entity, and shows while that is on this stage's way.
        if np.linalg.norm(centres - now.centre, axis=1).min() < now.half.max():
            for point in pixels(now.from_own(start.to_own(np.array(stage.contact.points)))):
                _line(canvas, np.array([point, point]), _CONTACT, 6)
        x, y = pixels(centres[len(centres) // 2]).clip(-1e4, 1e4)
        _label(canvas, str(number), x, y, _TRACK)
    for number, track in enumerate(result.tracks.values()):
        _box(canvas, pixels(track[frame]), _COLOURS[number % len(_COLOURS)])


def _drawn(image: Image, frame: int, evidence: Evidence, result: Compiled | None) -> Array:
    canvas, key = image.color.copy(), [key for key in evidence.keys if key.frame <= frame][-1]
    names = list(result.tracks if result else evidence.keys[0].seen)
    for name, seen in key.seen.items():
        if name in names and key.frame == frame:
            colour, window = _COLOURS[names.index(name) % len(_COLOURS)], seen.patch.window
            mask = seen.patch.mask(canvas.shape)
            canvas[mask] = 0.6 * canvas[mask] + 0.4 * np.array(colour)
            _label(canvas, name, window.x1 + 4, window.y0, colour)
    for tip in (tip for hand in key.hands if key.frame == frame for tip in hand.tips):
        _line(canvas, np.array([tip, tip]), _COLOURS[-1], 4)
    if result:
        _draw_program(canvas, result, key, frame)
    return canvas


def _stamped(canvas: Array, frame: int, evidence: Evidence) -> Array:
    seconds = evidence.times[frame] - evidence.times[0]
    _label(canvas, f"frame {frame}, {seconds:.2f} s", 2, 14, _COLOURS[-1])
    return canvas


def _sheet(frames: Iterable[Image], evidence: Evidence, result: Compiled | None) -> Array:
    """The first and last key frames, and more between them where more happens."""
    keys, tiles = evidence.keys, []
    activity = np.cumsum([0.1 + any(seen.flow.size for seen in key.seen.values()) for key in keys])
    stations = np.linspace(activity[0], activity[-1], _COLUMNS * _ROWS)[:, None]
    wanted = {keys[index].frame for index in np.abs(activity - stations).argmin(1)}
    corners = np.reshape([seen.patch.window for key in keys for seen in key.seen.values()], (-1, 2))
    for frame, image in zip(range(max(wanted) + 1), frames, strict=False):
        if frame in wanted:
            canvas = _drawn(reduced(image), frame, evidence, result)
            crop = canvas[Window.around(corners, canvas.shape, 70).area]
            scale = _TILE / max(crop.shape[:2])
            tile = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            tiles.append(_stamped(tile, frame, evidence))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _COLUMNS)
    return np.vstack([np.hstack(tiles[i : i + _COLUMNS]) for i in range(0, len(tiles), _COLUMNS)])


def _write_video(
    path: Path, frames: Iterable[Image], evidence: Evidence, result: Compiled | None
) -> None:
    av = require("av", "video")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", rate=30, options={"preset": "veryfast"})
        for frame, image in zip(range(len(evidence.times)), frames, strict=False):
            canvas = _stamped(_drawn(reduced(image), frame, evidence, result), frame, evidence)
            height, width = (side - side % 2 for side in canvas.shape[:2])
            if frame == 0:
                stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
            even = np.ascontiguousarray(canvas[:height, :width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())


def write_preview(
    path: Path, frames: Iterable[Image], evidence: Evidence, result: Compiled | None
) -> None:
    """A `.mp4` has every frame, and a `.png` or `.jpg` twelve. A failure shows its masks alone."""
    if path.suffix.lower() == ".mp4":
        _write_video(path, frames, evidence, result)
    else:
        cv2.imencode(path.suffix.lower(), _sheet(frames, evidence, result)[..., ::-1])[1].tofile(
            path
        )

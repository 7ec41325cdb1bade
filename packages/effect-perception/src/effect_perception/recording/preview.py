"""Draws masks, boxes, tracks and contacts over a recording, as a contact sheet or a video."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from effect_perception.camera import Image
from effect_perception.demonstration import Array
from effect_perception.errors import require
from effect_perception.poses import Poses
from effect_perception.recording.masks import Window
from effect_perception.recording.pipeline import Compiled
from effect_perception.recording.reading import prepared
from effect_perception.recording.sightings import Sighting, TrackError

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


def _draw_program(canvas: Array, result: Compiled, frame: int) -> None:
    def pixels(points: object) -> Array:
        array = np.asarray(points, dtype=float)
        return result.view.project(array) if result.view else (array + 0.5) / result.zoom - 0.5

    for number, stage in enumerate(result.program.stages):
        _line(canvas, pixels(np.mean(stage.track, axis=1)), _TRACK, 2)
        _box(canvas, pixels(stage.terminal), _TERMINAL)
        start, now = np.array(stage.track[0]), result.tracks[stage.entity][frame]
        points = np.array(stage.contact.points)
        # It rides on the entity, and shows while that is on this stage's way.
        if result.view:
            points = Poses.fit(now).from_own(Poses.fit(start).to_own(points))
        else:
            points = now.mean(0) + (points - start.mean(0)) * np.ptp(now, 0) / np.ptp(start, 0)
        away = np.linalg.norm(np.mean(stage.track, axis=1) - now.mean(0), axis=1).min()
        if away < np.ptp(now, axis=0).max() / 2:
            for point in pixels(points):
                _line(canvas, np.array([point, point]), _CONTACT, 6)
        x, y = pixels(np.mean(stage.track[len(stage.track) // 2], 0))
        _label(canvas, str(number), x, y, _TRACK)
    for number, track in enumerate(result.tracks.values()):
        _box(canvas, pixels(track[frame]), _COLOURS[number % len(_COLOURS)])


def _drawn(image: Image, frame: int, result: Compiled | TrackError) -> Array:
    canvas = image.color.copy()
    # Supports come last, and keep their first mask whatever is put in front of them.
    for number, (name, sightings) in reversed(list(enumerate(result.sightings.items()))):
        latest = [sighting for sighting in sightings if sighting.frame <= frame][-1]
        colour = _COLOURS[number % len(_COLOURS)]
        if latest.patch and (latest.frame == frame or not latest.moved):
            window, inside = latest.patch
            under = image.color[window.area][inside]
            canvas[window.area][inside] = 0.6 * under + 0.4 * np.array(colour)
            _label(canvas, name, window.x1 + 4, window.y0, colour)
    if isinstance(result, Compiled):
        _draw_program(canvas, result, frame)
    return canvas


def _telling_frames(sightings: Mapping[str, Sequence[Sighting]]) -> list[int]:
    """The first and last key frames, and between them those in which something moved."""
    every = [sighting for seen in sightings.values() for sighting in seen]
    moved = {sighting.frame for sighting in every if sighting.moved or not sighting.patch}
    frames = sorted({0, *moved, max(sighting.frame for sighting in every)})
    return sorted({frames[round(i)] for i in np.linspace(0, len(frames) - 1, _COLUMNS * _ROWS)})


def _sheet(frames: Iterable[Image], result: Compiled | TrackError) -> Array:
    wanted, tiles = _telling_frames(result.sightings), []
    patches = [s.patch for seen in result.sightings.values() for s in seen if s.patch]
    corners = np.array([patch.window for patch in patches]).reshape(-1, 2)
    for frame, image in zip(range(wanted[-1] + 1), frames, strict=False):
        if frame in wanted:
            canvas = _drawn(image, frame, result)
            crop = canvas[Window.around(corners, canvas.shape, 70).area]
            scale = _TILE / max(crop.shape[:2])
            tiles.append(cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
            _label(tiles[-1], f"frame {frame}", 2, 14, _COLOURS[-1])
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _COLUMNS)
    return np.vstack([np.hstack(tiles[i : i + _COLUMNS]) for i in range(0, len(tiles), _COLUMNS)])


def _write_video(path: Path, frames: Iterable[Image], result: Compiled | TrackError) -> None:
    av, last = require("av", "video"), _telling_frames(result.sightings)[-1]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", rate=30, options={"preset": "veryfast"})
        for frame, image in zip(range(last + 1), frames, strict=False):
            canvas = _drawn(image, frame, result)
            _label(canvas, f"frame {frame}", 2, 14, _COLOURS[-1])
            height, width = (side - side % 2 for side in canvas.shape[:2])
            if frame == 0:
                stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
            even = np.ascontiguousarray(canvas[:height, :width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())


def write_preview(path: Path, frames: Iterable[Image], result: Compiled | TrackError) -> None:
    """A `.mp4` has every frame, and a `.png` or `.jpg` twelve. A failure shows its masks so far."""
    frames = prepared(frames)
    if path.suffix.lower() == ".mp4":
        _write_video(path, frames, result)
    else:
        cv2.imencode(path.suffix.lower(), _sheet(frames, result)[..., ::-1])[1].tofile(path)

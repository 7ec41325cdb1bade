"""LeRobot v3 data sets. effect-perception finds the objects' tracks in the fixed camera's video."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from effect_perception import compile_program
from effect_perception.camera import Image, Intrinsics
from effect_perception.recording import Camera, Compiled, Prompt, Sam, compile_recording
from pewam_control.episode import Episode
from pewam_control.geometry import Array
from pewam_control.senses import VIEWS, square
from pyarrow import parquet

from pewam_model import ModelError
from pewam_model.importers.description import Description
from pewam_model.importers.gripped import gripped
from pewam_model.importers.source import Source, measured_actions

__all__ = ["lerobot_sources"]

_segmenter = cache(Sam)


def lerobot_sources(root: Path, description: Path | None = None) -> list[Source]:
    info = json.loads((root / "meta/info.json").read_bytes())
    if not str(version := info["codebase_version"]).startswith("v3."):
        raise ModelError(f"it is a LeRobot {version} data set: convert it to v3.0 with LeRobot")
    described = Description.load(root, description)
    videos = [name for name, feature in info["features"].items() if feature["dtype"] == "video"]
    if missing := {described.scene, described.wrist} - {None, *videos}:
        raise ModelError(f"it has no video {missing.pop()!r}; it has {videos}")
    rows = []
    for file in sorted((root / "meta/episodes").rglob("*.parquet")):
        columns = [
            name for name in parquet.read_schema(file).names if not name.startswith("stats/")
        ]
        rows += parquet.read_table(file, columns=columns).to_pylist()
    if not rows:
        raise ModelError("it lists no episodes under meta/episodes")
    return [
        Source(f"{root}:{row['episode_index']}", _Stored(root, info, row, described).read)
        for row in rows
    ]


@dataclass(frozen=True)
class _Stored:
    root: Path
    info: Mapping[str, Any]
    row: Mapping[str, Any]
    described: Description

    def _file(self, template: str, prefix: str, **more: str) -> Path:
        place = {key: self.row[f"{prefix}/{key}"] for key in ("chunk_index", "file_index")}
        return self.root / str(self.info[template]).format(**place, **more)

    def _frames(self, key: str) -> Iterator[Array]:
        """One file holds many episodes, end to end."""
        start, count = self.row[f"videos/{key}/from_timestamp"] - 0.5 / self.info["fps"], 0
        file = self._file("video_path", f"videos/{key}", video_key=key)
        try:
            with av.open(str(file.resolve())) as video:
                video.seek(max(round(start * av.time_base), 0))
                ours = (frame for frame in video.decode(video=0) if frame.time > start)
                for frame in islice(ours, self.row["length"]):
                    count += 1
                    yield frame.to_ndarray(format="rgb24")
        except av.FFmpegError as error:
            raise ModelError(f"cannot read {file}: {error}") from error
        if count < self.row["length"]:
            raise ModelError(f"{file} has {count} of its {self.row['length']} frames")

    def _track(self, time: Array) -> Compiled:
        described, number = self.described, str(self.row["episode_index"])
        if not (marks := described.prompts.get(number) or described.prompts.get("*")):
            raise ModelError(f"the description's prompts have neither {number!r} nor '*'")
        prompts = {
            name: Prompt(((m[0], m[1]),)) if len(m) == 2 else Prompt(box=(m[0], m[1], m[2], m[3]))
            for name, m in marks.items()
        }
        first = next(frames := self._frames(described.scene))
        fx, fy, cx, cy = described.intrinsics
        lens = Intrinsics(first.shape[1], first.shape[0], fx, fy, cx, cy)
        camera = Camera(described.calibration, lens, described.table_z)
        images = map(Image, chain([first], frames), time)
        name = next(iter(self.row.get("tasks") or ()), None)
        return compile_recording(images, prompts, camera, name=name, segmenter=_segmenter)

    def read(self, image_size: int) -> Episode:
        described, own = self.described, [("episode_index", "=", self.row["episode_index"])]
        table = parquet.read_table(self._file("data_path", "data"), filters=own)
        if len(table) != self.row["length"]:
            raise ModelError(f"it has {len(table)} of its {self.row['length']} rows")
        if image_size and described.wrist is None:
            raise ModelError("the recipe needs two views, and the description names no 'wrist'")
        time = np.arange(len(table)) / self.info["fps"]
        position, rotation, opening = described.hand(table)
        squeezing = described.squeeze.read(table)[:, 0] > 0
        seen = self._track(time)
        program, tracks = seen.program, seen.tracks
        if demo := seen.demonstration and gripped(
            seen.demonstration, position, rotation, opening, squeezing
        ):
            program, tracks = compile_program(demo, program.name), {**tracks, **demo.tracks}
        keys = zip(VIEWS, (described.scene, described.wrist), strict=True)
        return Episode(
            program,
            time=time,
            keypoints=np.stack([tracks[name] for name in program.entities], 1),
            position=position,
            rotation=rotation,
            opening=opening,
            action=measured_actions(position, rotation, squeezing),
            joints=described.joints.read(table) if described.joints else None,
            views={
                view: np.array([square(frame, image_size) for frame in self._frames(key)])
                for view, key in keys
                if image_size and key
            },
        )

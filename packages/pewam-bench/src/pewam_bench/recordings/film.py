"""A rendered RGB-D recording of a hand that acts out a program."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from effect_perception.camera import Frame, transformed
from effect_perception.errors import InputError
from effect_perception.sources import write_folder
from effect_spec import Program
from pewam_control.geometry import UP, Array, about_z, norm, swing
from pewam_control.protocols import SetupError
from pewam_control.sim.arm import quaternion
from pewam_control.sim.depth_camera import DepthCameras, Mount
from pewam_control.sim.shapes import box_of
from scipy.ndimage import binary_dilation, distance_transform_edt

from pewam_bench.recordings.hand import Moment, acted, bones_of
from pewam_bench.recordings.scenes import Look
from pewam_bench.recordings.stage_set import build_set

__all__ = ["RATE_HZ", "Film"]

RATE_HZ = 30.0


class Film:
    """Iterating draws its frames. `seed` chooses the camera, light, clutter and noise."""

    def __init__(
        self,
        program: Program,
        looks: Mapping[str, Look] | None = None,
        *,
        seed: int = 0,
        seconds: float | None = None,
    ) -> None:
        if program.frame == "image":
            raise SetupError(
                "An image program is in pixels and cannot be acted out. Give a 3D one."
            )
        if seconds is not None and not 0.5 <= seconds <= 600:
            raise SetupError(f"A film cannot last {seconds} s. Give 0.5 to 600.")
        self.program, self._seed, self._seconds = program, seed, seconds
        rng = np.random.default_rng(seed)
        boxes = [box for stage in program.stages for box in (*stage.track, stage.terminal)]
        points = np.concatenate([*boxes, *(e.keypoints for e in program.entities.values())])
        middle, size = (points.min(0) + points.max(0)) / 2, norm(np.ptp(points, axis=0))
        bearing, height = rng.uniform(-1.1, 1.1), np.radians(rng.uniform(32, 55))
        level = about_z(bearing)[:, 0]
        distance = max(rng.uniform(0.65, 0.85), 1.45 * float(size))
        self._mount = Mount(
            middle + distance * (np.cos(height) * level + np.sin(height) * UP), middle
        )
        self.base_from_camera = self._mount.base_from_camera()
        side = about_z(bearing + rng.choice([-1, 1]) * rng.uniform(1.0, np.pi))[:, 0]
        self._shoulder = middle + 0.55 * side + 0.4 * UP
        self._model = build_set(program, looks or {}, middle, -level, rng)

    def _moments(self) -> Iterator[Moment]:
        return acted(self.program, self._shoulder, self._seconds, RATE_HZ)

    def truth(self, name: str) -> Array:
        """An entity's keypoints in every frame."""
        return np.array([moment.keypoints[name] for moment in self._moments()])

    def __iter__(self) -> Iterator[Frame]:
        cameras = DepthCameras(self._model, {"camera": self._mount})
        rng = np.random.default_rng(self._seed)
        try:
            for index, moment in enumerate(self._moments()):
                poses = [box_of(moment.keypoints[name])[:2] for name in self.program.entities]
                poses += [(end, swing(UP, way)) for end, way in bones_of(moment, self._shoulder)]
                qpos = np.concatenate([np.append(at, quaternion(turn)) for at, turn in poses])
                yield cameras.views(qpos, index / RATE_HZ, rng)[0].frame
        finally:
            cameras.close()

    def click(self, name: str, first: Frame) -> tuple[int, int]:
        """A pixel well inside the entity in the first frame, as a person would choose it."""
        box = box_of(self.program.entities[name].keypoints)
        points = transformed(self.base_from_camera, first.intrinsics.rays * first.depth[..., None])
        own = box.to_own(points.reshape(-1, 3)).reshape(points.shape)
        inside = (np.abs(own) < box.half + 0.003).all(2) & (own[..., 2] > 0.004 - box.half[2])
        inside = binary_dilation(inside, np.ones((3, 3), bool))
        y, x = np.unravel_index(np.argmax(distance_transform_edt(inside)), inside.shape)
        return int(x), int(y)

    def save(self, folder: Path) -> dict[str, tuple[int, int]]:
        """Writes the recording and `calibration.json`, and returns a click on each moved entity."""
        if folder.exists() or not folder.resolve().parent.is_dir():
            raise SetupError(f"Cannot make {folder}. Name a new folder inside one that exists.")
        calibration = {"base_from_camera": self.base_from_camera.round(6).tolist()}
        try:
            with TemporaryDirectory(prefix=".partial-", dir=folder.resolve().parent) as scratch:
                write_folder(partial := Path(scratch, "recording"), self, RATE_HZ)
                (partial / "calibration.json").write_text(json.dumps(calibration) + "\n")
                partial.rename(folder)
        except (InputError, OSError) as error:
            raise SetupError(f"Cannot write {folder}: {error}") from error
        first = next(iter(self))
        return {stage.entity: self.click(stage.entity, first) for stage in self.program.stages}

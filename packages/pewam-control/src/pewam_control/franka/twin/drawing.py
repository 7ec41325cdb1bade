"""The renderer's process. Drawing in the simulator's would pause the robot and break its link."""

from typing import Any

import effect_spec
import numpy as np

from pewam_control.franka.child import serve
from pewam_control.sim.arm import load_arm
from pewam_control.sim.depth_camera import DepthCameras, Mount
from pewam_control.sim.world import build_world, light_up

__all__ = ["Renderer"]


class Renderer:
    def start(self, program: Any, offsets: Any, mounts: Any, size: list[int], seed: int) -> None:
        shifts = {name: np.array(offset) for name, offset in offsets.items()}
        model = build_world(effect_spec.from_dict(program), shifts, load_arm("sim"), visuals=True)
        light_up(model)
        stands = {name: Mount(*np.array(mount)) for name, mount in mounts.items()}
        self._cameras = DepthCameras(model, stands, (size[0], size[1]))
        self._rng = np.random.default_rng(seed)

    def lens(self, qpos: list[float]) -> dict[str, Any]:
        lens = self._cameras.views(np.array(qpos), 0.0, self._rng)[0].frame.intrinsics
        return {name: getattr(lens, name) for name in ("width", "height", "fx", "fy", "cx", "cy")}

    def draw(self, qpos: list[float]) -> bytes:
        """For each camera, RGB bytes and then single-precision depth."""
        frames = [view.frame for view in self._cameras.views(np.array(qpos), 0.0, self._rng)]
        return b"".join(f.color.tobytes() + f.depth.astype(np.float32).tobytes() for f in frames)


if __name__ == "__main__":
    serve(Renderer())

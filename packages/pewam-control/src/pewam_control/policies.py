"""The two policies: the network through onnxruntime, and its geometric teacher."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pewam_control.geometry import from_rotvec
from pewam_control.observation import HORIZON, Observation
from pewam_control.protocols import Plan, Policy, SetupError
from pewam_control.teacher import teach

__all__ = ["CONTRACT", "DEFAULT_MODEL", "GeometricPolicy", "NetworkPolicy", "load_policy"]

DEFAULT_MODEL = Path(__file__).parent / "models" / "compact.onnx"
CONTRACT = 1
"""The version of the ONNX inputs and outputs that this package speaks."""


class GeometricPolicy:
    """The teacher, as a baseline. No network is involved."""

    def plan(self, observation: Observation) -> Plan:
        lesson = teach(Observation(*(field[None] for field in observation)))
        opening = 0.0 if lesson.squeeze[0] else lesson.opening[0]
        return Plan(lesson.positions[0], lesson.rotations[0], np.full(HORIZON, opening))


@cache
def _session(path: Path, modified_ns: int) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise SetupError(
            "the model needs onnxruntime: install it with `pip install onnxruntime`"
        ) from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base class.
        raise SetupError(f"{path} is not an ONNX model that can be loaded: {error}") from error
    contract = session.get_modelmeta().custom_metadata_map.get("pewam_contract")
    if contract is None:
        raise SetupError(f"{path} is not a PEWAM model: make one with `pewam-model export`")
    if contract != str(CONTRACT):
        raise SetupError(
            f"{path} has contract version {contract} and this pewam-control reads version "
            f"{CONTRACT}: upgrade pewam-control"
        )
    return session


class NetworkPolicy:
    """An exported model. Every motion and gripper command in its plans is the network's."""

    def __init__(self, model: Path = DEFAULT_MODEL, seed: int = 0) -> None:
        if not model.is_file():
            raise SetupError(f"there is no model file at {model}")
        self._session = _session(model.resolve(), model.stat().st_mtime_ns)
        self._noise_shape = {i.name: i.shape for i in self._session.get_inputs()}["noise"]
        self._random = np.random.default_rng(seed)

    def plan(self, observation: Observation) -> Plan:
        inputs = {k: v.astype(np.float32)[None] for k, v in observation._asdict().items()}
        inputs["noise"] = self._random.standard_normal(self._noise_shape, dtype=np.float32)
        positions, turns, openings = (
            output[0].astype(float)
            for output in self._session.run(["positions", "turns", "openings"], inputs)
        )
        return Plan(positions, from_rotvec(turns) @ observation.rotation, openings)


def load_policy(name: str, model: Path | None = None, seed: int = 0) -> Policy:
    """`pewam` runs the shipped model, or the one given; `geometric` runs the teacher."""
    if name == "pewam":
        return NetworkPolicy(Path(model or DEFAULT_MODEL), seed)
    if name != "geometric":
        raise SetupError(f"there is no policy {name!r}: choose pewam or geometric")
    if model is not None:
        raise SetupError("the geometric policy uses no model: drop --model, or use --policy pewam")
    return GeometricPolicy()

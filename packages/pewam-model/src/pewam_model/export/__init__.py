"""One self-contained ONNX graph: features, network and unrolled sampler."""

import json
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from pewam_model import EXPORT_PRECISIONS, ModelError
from pewam_model.checkpoint import load_network
from pewam_model.export.graph import quantise, store_as_half, trace
from pewam_model.export.parity import PROVIDER, Differences, compare, corpus_inputs
from pewam_model.export.planner import Planner, example_inputs
from pewam_model.outputs import check_output, write_atomically
from pewam_model.windows import FLAGS

__all__ = ["CONTRACT", "Exported", "Planner", "export", "serialise"]

CONTRACT = 1
MAX_STEPS = 50
_EXACT = 1e-4
"""The most that any output of an fp32 graph may differ from torch's."""
_ROUNDED = 0.005
"""In metres, the most that a typical fp16 or int8 plan may stray from the fp32 one."""


@dataclass(frozen=True)
class Exported:
    model: Path
    steps: int
    precision: str
    size_bytes: int
    parity: float
    """The largest difference from fp32 torch in any output, on fixed inputs and noise."""
    differences: Differences
    """In metres and radians."""
    checked_on: str
    operators: list[str]


def serialise(model: onnx.ModelProto, planner: Planner, precision: str) -> bytes:
    """The file's content, with the contract in its metadata."""
    store_as_half(model)
    shapes = {
        i.name: [d.dim_value for d in i.type.tensor_type.shape.dim] for i in model.graph.input
    }
    onnx.helper.set_model_props(
        model,
        {
            "pewam_contract": str(CONTRACT),
            "inputs": json.dumps(shapes),
            "flags": json.dumps(FLAGS),
            "outputs": "for each step: the hand's position, its turn from now as a rotation "
            "vector, and its opening (0 squeezes)",
            "units": "metres and radians in the robot's base frame, z up; 20 steps a second",
            "sampling_steps": str(planner.steps),
            "precision": precision,
            "conditioning": planner.network.config.conditioning,
        },
    )
    return bytes(model.SerializeToString())


def export(
    checkpoint: Path, out: Path, steps: int = 1, precision: str = "fp32", corpus: Path | None = None
) -> Exported:
    """Writes the graph, but only once it has given torch's answers, on `corpus` if there is one."""
    if not 1 <= steps <= MAX_STEPS:
        raise ModelError(f"steps is {steps}; it must be 1 to {MAX_STEPS}")
    if precision not in EXPORT_PRECISIONS:
        raise ModelError(f"precision is {precision!r}; it must be one of {EXPORT_PRECISIONS}")
    check_output(out, ".onnx")
    planner = Planner(load_network(checkpoint).half().float(), steps).eval()
    if corpus is None:
        cases, calibration = [example_inputs(planner.network, seed) for seed in range(1, 17)], []
    else:
        cases = corpus_inputs(planner.network, corpus, validation=True)
        calibration = corpus_inputs(planner.network, corpus, validation=False)
    model = trace(deepcopy(planner).half() if precision == "fp16" else planner)
    if precision == "int8":
        model = quantise(model, [{k: t.numpy() for k, t in case.items()} for case in calibration])
    content = serialise(model, planner, precision)
    differences = compare(content, planner, cases)
    parity = float(np.max([output["max"] for output in differences.values()]))
    typical = differences["positions"]["median"]
    if not (parity <= _EXACT if precision == "fp32" else typical <= _ROUNDED and parity < np.inf):
        raise ModelError(
            f"the {precision} graph differs from torch ({differences}), so it was not written"
        )
    write_atomically(out, content)
    operators = sorted({node.op_type for node in model.graph.node})
    return Exported(out, steps, precision, len(content), parity, differences, PROVIDER, operators)

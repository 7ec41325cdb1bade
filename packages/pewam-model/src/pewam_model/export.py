"""One self-contained ONNX graph: features, network and unrolled sampler."""

import json
import logging
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from pewam_model import ModelError
from pewam_model.checkpoint import load_network, write_atomically
from pewam_model.network import STREAMS, Network
from pewam_model.network.frame import View
from pewam_model.network.streams import decode_plan, encode_program, split
from pewam_model.windows import FLAGS, INPUTS

__all__ = ["CONTRACT", "Exported", "Planner", "example_inputs", "export"]

CONTRACT = 1
OUTPUTS = ("positions", "turns", "openings")
MAX_STEPS = 50
_PARITY = 1e-4


class Planner(nn.Module):
    """The inverse query or, with no track, the goal query: from `INPUTS` and noise to a plan."""

    def __init__(self, network: Network, steps: int) -> None:
        super().__init__()
        self.network, self.steps = network, steps

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        *fields, noise = inputs
        batch = dict(zip(INPUTS, fields, strict=True))
        view = View(batch)
        effect, terminal = encode_program(view, batch["window"], batch["terminal"])
        given = torch.cat([effect, *split(noise)[1:3], terminal], 1)
        clean = view.flag("tracked") * torch.tensor([1.0, 0, 0, 0]) + torch.tensor([0.0, 0, 0, 1])
        _, execution, action, _ = split(self.network.sample(view, given, clean, noise, self.steps))
        return decode_plan(view, execution, action)


@dataclass(frozen=True)
class Exported:
    model: Path
    steps: int
    size_bytes: int
    parity: float
    """The largest difference from torch in any output, on fixed inputs and noise."""


def example_inputs(seed: int) -> dict[str, Tensor]:
    """Fixed inputs of the right shapes and sizes: boxes scattered about a hand."""
    generator = torch.Generator().manual_seed(seed)
    corners = torch.cartesian_prod(*[torch.tensor([-0.03, 0.03])] * 3)

    def random(*shape: int) -> Tensor:
        return torch.randn(1, *shape, generator=generator)

    inputs = {name: 0.05 * random(*shape) for name, shape in INPUTS.items()}
    for name in ("entity", "others", "window", "terminal"):
        inputs[name] = corners + inputs[name][..., :1, :]
    inputs["rotation"] = torch.diag(torch.tensor([1.0, -1, -1]))[None]
    inputs["flags"] = (inputs["flags"] > 0).float()
    return inputs | {"noise": random(sum(STREAMS.values()))}


def _store_as_half(model: onnx.ModelProto) -> None:
    """Halves the file. The runtime widens the weights once, as it loads, and computes in fp32."""
    casts = []
    for tensor in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if (
            values.dtype == np.float32
            and (values.astype(np.float16) == values).all()
            and values.size > 255
        ):
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            casts.append(
                onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    nodes = [*casts, *model.graph.node]
    del model.graph.node[:]
    model.graph.node.extend(nodes)


def _to_onnx(planner: Planner) -> onnx.ModelProto:
    inputs = example_inputs(0)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            planner,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=OUTPUTS,
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    if program is None:
        raise ModelError("torch exported no graph")
    model: onnx.ModelProto = program.model_proto
    # The exporter notes each node's source file, which is this machine's business only.
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    _store_as_half(model)
    shapes = {name: list(t.shape) for name, t in inputs.items()}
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
        },
    )
    return model


def export(checkpoint: Path, out: Path, steps: int = 1) -> Exported:
    """Writes the graph, but only once it has given torch's answers."""
    if not 1 <= steps <= MAX_STEPS:
        raise ModelError(f"steps is {steps}; it must be 1 to {MAX_STEPS}")
    if out.suffix != ".onnx" or not out.parent.is_dir():
        raise ModelError(
            f"cannot write {out}: give a name ending in .onnx, in a folder that exists"
        )
    planner = Planner(load_network(checkpoint).half().float(), steps).eval()
    content = _to_onnx(planner).SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    differences = []
    for seed in range(1, 17):
        inputs = example_inputs(seed)
        with torch.no_grad():
            expected = planner(*inputs.values())
        got = session.run(None, {name: t.numpy() for name, t in inputs.items()})
        differences += [np.abs(a - b.numpy()).max() for a, b in zip(got, expected, strict=True)]
    parity = float(np.max(differences))
    if not parity <= _PARITY:
        raise ModelError(f"the graph differs from torch by {parity:.2g}, so it was not written")
    write_atomically(out, content)
    return Exported(out, steps, len(content), parity)

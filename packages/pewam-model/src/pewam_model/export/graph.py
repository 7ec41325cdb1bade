"""Tracing a planner to ONNX, and the passes over the graph."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from pathlib import Path

import numpy as np
import onnx
import torch

from pewam_model import ModelError
from pewam_model.export.planner import OUTPUTS, Planner, example_inputs
from pewam_model.windows import Array

__all__ = ["GPU_OPERATORS", "quantise", "store_as_half", "trace"]

# fmt: off
GPU_OPERATORS = frozenset({
    "Abs", "Add", "Cast", "Clip", "Concat", "Conv", "Div", "Expand", "Gather", "Gemm", "Greater",
    "GreaterOrEqual", "LayerNormalization", "Less", "MatMul", "Max", "MaxPool", "Mul", "Neg", "Pow",
    "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Relu", "Reshape", "Sigmoid", "Slice",
    "Softmax", "Split", "Sqrt", "Squeeze", "Sub", "Tanh", "Transpose", "Unsqueeze", "Where",
})
"""Operators that ONNX Runtime's CUDA and TensorRT providers both have. None is control flow."""
# fmt: on
_SMALLEST_INT8 = 2**13
"""Smaller matrices cost little. They include the geometry's own, which must stay exact."""


def trace(planner: Planner) -> onnx.ModelProto:
    inputs = example_inputs(planner.network, 0)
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
    graph = model.graph
    if unknown := sorted({node.op_type for node in graph.node} - GPU_OPERATORS):
        raise ModelError(
            f"torch {torch.__version__} wrote the operators {unknown}, which a GPU provider may "
            "lack: export with another version of torch"
        )
    # The exporter notes each node's source file, which is this machine's business only.
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    return model


def store_as_half(model: onnx.ModelProto) -> None:
    """Halves the file. The runtime widens the weights once, as it loads, and computes in fp32."""
    casts = []
    for tensor in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if (
            values.dtype == np.float32
            and values.size > 255
            and (values.astype(np.float16) == values).all()
        ):
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            casts.append(
                onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    nodes = [*casts, *model.graph.node]
    del model.graph.node[:]
    model.graph.node.extend(nodes)


class _Calibration:
    def __init__(self, cases: Iterable[Mapping[str, Array]]) -> None:
        self._cases = iter(cases)

    def get_next(self) -> Mapping[str, Array] | None:
        return next(self._cases, None)


def quantise(
    model: onnx.ModelProto, calibration: Sequence[Mapping[str, Array]] = ()
) -> onnx.ModelProto:
    """The large matrices as int8, with activations scaled at run time. It is for a CPU.

    Convolutions gain only from fixed scales, so they stay fp32 with no inputs to set those.
    """
    from onnxruntime import quantization

    large = {t.name for t in model.graph.initializer if prod(t.dims) >= _SMALLEST_INT8}
    chosen = [node.name for node in model.graph.node if large & set(node.input[1:2])]
    chosen += [f"{name}_MatMul" for name in chosen]
    # Seven-bit weights cannot overflow on processors that lack VNNI.
    weights = {"per_channel": True, "reduce_range": True}
    # It advises a preprocessing that the exporter has already done.
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "model.onnx")
            quantization.quantize_dynamic(
                model, out, ["MatMul"], nodes_to_quantize=chosen, **weights
            )
            if calibration and any(node.op_type == "Conv" for node in model.graph.node):
                quantization.quantize_static(
                    out,
                    out,
                    _Calibration(calibration),
                    quantization.QuantFormat.QOperator,
                    ["Conv"],
                    activation_type=quantization.QuantType.QUInt8,
                    **weights,
                )
            return onnx.load(out)
    finally:
        logging.disable(logging.NOTSET)

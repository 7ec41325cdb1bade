"""How far a graph's plans are from torch's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor

from pewam_model.export.planner import OUTPUTS, Planner
from pewam_model.network import Network
from pewam_model.network.senses import sense_shapes
from pewam_model.training.batches import Sampler
from pewam_model.windows import Corpus

__all__ = ["PROVIDER", "Differences", "compare", "corpus_inputs"]

PROVIDER = "CPUExecutionProvider"
Differences = dict[str, dict[str, float]]


def corpus_inputs(network: Network, folder: Path, *, validation: bool) -> list[dict[str, Tensor]]:
    """Some of a corpus's windows, one by one."""
    corpus = Corpus(folder)
    corpus.require_images(network.config.image_size)
    senses = sense_shapes(network.config)
    rows = (
        (corpus.validation_start, len(corpus.rows)) if validation else (0, corpus.validation_start)
    )
    batch = Sampler(corpus, *rows, senses=senses).draw(64, 0)
    names = [*network.inputs, "noise"]
    return [{name: batch[name][row, None].float() for name in names} for row in range(64)]


def compare(graph: bytes, planner: Planner, cases: list[dict[str, Tensor]]) -> Differences:
    """For each output, the median and the largest over the cases of its largest difference."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    session = onnxruntime.InferenceSession(graph, options, providers=[PROVIDER])

    def differences(inputs: dict[str, Tensor]) -> Iterator[float]:
        got = session.run(OUTPUTS, {name: t.numpy() for name, t in inputs.items()})
        for output, expected in zip(got, planner(*inputs.values()), strict=True):
            yield np.abs(output - expected.numpy()).max()

    with torch.no_grad():
        table = np.array([list(differences(inputs)) for inputs in cases], dtype=float)
    return {
        name: {"median": float(np.median(column)), "max": float(column.max())}
        for name, column in zip(OUTPUTS, table.T, strict=True)
    }

"""The training loop, on one process or many. A killed run resumes to the same result."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader
from tqdm import tqdm

from pewam_model import DivergedError, ModelError, checkpoint
from pewam_model.network.senses import sense_shapes
from pewam_model.recipes import Recipe
from pewam_model.training.batches import Batches, Sampler
from pewam_model.training.curves import open_curves
from pewam_model.training.objective import Objective
from pewam_model.training.state import RunState, check_run_folder
from pewam_model.training.validation import validate
from pewam_model.windows import Corpus

__all__ = ["Trained", "train"]

_WARM_STEPS = 10
"""Left out of the rate, since they include compiling."""
_LOG_EVERY = 10


@dataclass(frozen=True)
class Trained:
    weights: Path
    steps: int
    resumed_from: int
    parameters: int
    validation: dict[str, float]
    """The loss on each stream, over episodes that were not trained on."""
    processes: int
    windows_per_s: float | None
    """Over all processes, leaving out start-up, validation and checkpoints."""


@contextmanager
def _precision(name: str, device: torch.device) -> Iterator[bool]:
    """Allows or forbids TensorFloat-32, and says whether to use bfloat16."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    matmul.allow_tf32 = cudnn.allow_tf32 = name == "tf32"
    # Where the processor has no bfloat16 instructions, emulating them is slower than float32.
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    try:
        yield name == "bf16" or (name == "auto" and native)
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = before


def _samplers(corpora: Mapping[str, Corpus], recipe: Recipe) -> tuple[list[Sampler], Sampler]:
    """One for training on each corpus, and one for validation on the first."""
    senses, size = tuple(sense_shapes(recipe.network)), recipe.network.image_size
    for corpus in corpora.values():
        corpus.require_images(size)
    main = corpora["corpus"]
    training = [Sampler(c, 0, c.validation_start, recipe, senses) for c in corpora.values()]
    return training, Sampler(main, main.validation_start, len(main.rows), recipe, senses)


def _check_finite(loss: float, step: int, state: RunState) -> None:
    if not math.isfinite(loss):
        kept = f"the last good state is {state.file}" if state.file.exists() else "none was saved"
        raise DivergedError(
            f"the loss is not finite at step {step}; {kept}. Start a new run (--from that state, "
            "if any) with a lower --learning-rate or --precision fp32"
        )


def train(
    corpus_folder: Path,
    out: Path,
    recipe: Recipe,
    *,
    mix: Path | None = None,
    start: Path | None = None,
    save_every: int = 500,
    loaders: int = 0,
    compiled: bool = False,
) -> Trained:
    """Trains into the folder `out`, from its checkpoint if it has one.

    Args:
        mix: the corpus that gives `recipe.mix` of each batch.
        start: weights to fine-tune, whose network must be the recipe's.
        loaders: processes that read batches ahead, for each rank.
        compiled: whether to use `torch.compile`.
    """
    if (mix is None) != (recipe.mix == 0):
        raise ModelError(
            f"the recipe takes {recipe.mix:.0%} of each batch from a second corpus: "
            + ("give one with --mix, or use --mix-share 0" if mix is None else "set --mix-share")
        )
    check_run_folder(out)
    corpora = {"corpus": Corpus(corpus_folder)} | ({"mix": Corpus(mix)} if mix else {})
    (first, *second), validation = _samplers(corpora, recipe)
    accelerator = Accelerator(cpu=not torch.cuda.is_available(), mixed_precision="no")
    device, ranks = accelerator.device, accelerator.num_processes
    main = accelerator.is_main_process
    if recipe.batch % ranks:
        raise ModelError(f"--batch {recipe.batch} does not divide among {ranks} processes")
    out.mkdir(parents=True, exist_ok=True)
    state = RunState(out, recipe, corpora, start, device)
    steps = range(state.step, recipe.steps)
    batches = Batches(recipe, first, next(iter(second), None), accelerator.process_index, ranks)
    pinned = loaders > 0 and device.type == "cuda"
    loader = DataLoader(batches, None, sampler=steps, num_workers=loaders, pin_memory=pinned)
    seconds, timed, losses = 0.0, 0, []
    with (
        _precision(recipe.precision, device) as bf16,
        open_curves(out, state.step, write=main) as curves,
        tqdm(
            steps, "train", recipe.steps, initial=state.step, mininterval=1, disable=not main
        ) as bar,
    ):
        objective = accelerator.prepare(Objective(state.network, bf16=bf16))
        objective = torch.compile(objective) if compiled else objective
        began = time.perf_counter()
        for step, batch in zip(bar, loader, strict=True):
            loss = objective({name: t.to(device, non_blocking=True) for name, t in batch.items()})
            accelerator.backward(loss)
            losses.append(float(accelerator.reduce(loss.detach(), "mean")))
            _check_finite(losses[-1], step, state)
            state.optimiser.step(step)
            if step >= steps.start + _WARM_STEPS:
                seconds, timed = seconds + time.perf_counter() - began, timed + 1
            if (step + 1) % _LOG_EVERY == 0:
                curves({"train/loss": sum(losses) / len(losses)}, step + 1)
                losses.clear()
            if (step + 1) % save_every == 0 or step + 1 == recipe.steps:
                scores = validate(state.network, validation)
                _check_finite(scores["total"], step, state)
                if main:
                    state.save(step + 1, scores)
                curves({f"validation/{name}": x for name, x in scores.items()}, step + 1)
                bar.set_postfix(scores)
            began = time.perf_counter()
    scores, weights = validate(state.network, validation, spoiled=True), out / checkpoint.FILE
    if main:
        checkpoint.save_network(state.network, weights, {**state.about, "validation": scores})
    accelerator.wait_for_everyone()
    size = sum(p.numel() for p in state.network.parameters())
    rate = round(timed * recipe.batch / seconds, 1) if timed else None
    return Trained(weights, recipe.steps, state.step, size, scores, ranks, rate)

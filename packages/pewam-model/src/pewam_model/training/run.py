"""The training loop. A run that is killed resumes to the result that it would have had."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from pewam_model import ModelError, checkpoint
from pewam_model.network import STREAMS, Network
from pewam_model.recipes import Recipe
from pewam_model.training.objective import STREAM_WEIGHTS, Sampler, stream_losses
from pewam_model.training.optimiser import Optimiser
from pewam_model.windows import Corpus

__all__ = ["Trained", "train"]


@dataclass(frozen=True)
class Trained:
    weights: Path
    steps: int
    resumed_from: int
    parameters: int
    validation: dict[str, float]
    """The loss on each stream, over episodes that were not trained on."""


def _validate(network: Network, sampler: Sampler, device: torch.device) -> dict[str, float]:
    batch = {name: t.to(device) for name, t in sampler.draw(4096, 0).items()}
    with torch.no_grad():
        losses = stream_losses(network, batch).tolist()
    return {name: round(loss, 5) for name, loss in zip(STREAMS, losses, strict=True)}


def train(corpus_folder: Path, out: Path, recipe: Recipe, *, save_every: int = 500) -> Trained:
    """Trains into the folder `out`, from its checkpoint if it has one."""
    corpus = Corpus(corpus_folder)
    training = Sampler(corpus, 0, corpus.validation_start)
    validation = Sampler(corpus, corpus.validation_start, len(corpus.rows))
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # Where the processor has no bfloat16 instructions, emulating them is slower than float32.
    bf16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    about = {
        "recipe": asdict(recipe),
        "corpus": {"seed": corpus.manifest["seed"], "windows": len(corpus.rows)},
    }
    out.mkdir(parents=True, exist_ok=True)
    state_file, first = out / "state.safetensors", 0
    torch.manual_seed(recipe.seed)
    resuming = state_file.exists()
    network = checkpoint.load_network(state_file) if resuming else Network(recipe.network)
    optimiser = Optimiser(network.to(device), recipe)
    if resuming:
        tensors, saved = checkpoint.read(state_file)
        if any(saved.get(key) != value for key, value in about.items()):
            raise ModelError(
                f"{out} holds a run with another recipe or corpus ({saved.get('recipe')}, "
                f"{saved.get('corpus')}): repeat its options to resume it, or choose another folder"
            )
        optimiser.load({name: t.to(device) for name, t in tensors.items()})
        first = saved["step"]

    weights = torch.tensor(STREAM_WEIGHTS, device=device)
    steps = range(first, recipe.steps)
    with tqdm(steps, "train", recipe.steps, initial=first, unit="step", mininterval=1) as bar:
        for step in bar:
            batch = training.draw(recipe.batch, recipe.seed, step)
            batch = {name: t.to(device) for name, t in batch.items()}
            loss = stream_losses(network, batch, bf16=bf16) @ weights
            if not loss.isfinite():
                raise ModelError(
                    f"the loss is not finite at step {step}; the last good state is {state_file}"
                )
            torch.autograd.backward(loss)
            optimiser.step(step)
            if (step + 1) % save_every == 0 or step + 1 == recipe.steps:
                losses = _validate(network, validation, device)
                now = {**about, "step": step + 1, "validation": losses}
                checkpoint.save_network(
                    network, state_file, now, dtype=torch.float32, extra=optimiser.state()
                )
                bar.set_postfix(losses)
    losses = _validate(network, validation, device)
    checkpoint.save_network(network, out / "model.safetensors", {**about, "validation": losses})
    size = sum(p.numel() for p in network.parameters())
    return Trained(out / "model.safetensors", recipe.steps, first, size, losses)

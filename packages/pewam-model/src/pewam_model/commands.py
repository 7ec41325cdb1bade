"""What each command does. Heavy imports wait until the arguments are known to be good."""

import os
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pewam_model import ModelError
from pewam_model.outputs import check_output
from pewam_model.recipes import ABLATIONS, RECIPES, Recipe

__all__ = ["carry_out"]

Report = dict[str, Any]
_REHEARSAL_SEED = 1_000_000
"""Added to the seed, so that fine-tuning rehearses on programs that the weights have not seen."""


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def _recipe(args: Namespace, start: Path | None = None) -> Recipe:
    changes = _given(args, "steps", "batch", "seed", "learning_rate", "precision", "mix", "copies")
    recipe = replace(RECIPES[args.recipe], **changes)
    network = replace(recipe.network, **_given(args, "conditioning", "image_size"))
    recipe = replace(recipe, network=network)
    for name in getattr(args, "ablate", ()):
        recipe = ABLATIONS[name](recipe)
    if start is None:
        return recipe
    if recipe.network != RECIPES[args.recipe].network:
        raise ModelError("--from fixes the network: drop the options that change it")
    from pewam_model.checkpoint import read_config

    return replace(recipe, network=read_config(start))


def _build(*arguments: Any) -> int:
    from pewam_control.protocols import SetupError

    from pewam_model.corpus import build_corpus

    try:
        return build_corpus(*arguments)
    except SetupError as error:  # A worker died, or no cluster answered.
        raise ModelError(str(error)) from error


def _procedural(folder: Path, effects: int, seed: int) -> Path:
    """A run's own corpus, which is made the first time."""
    from pewam_model.windows import Corpus

    if not (folder / "corpus.json").exists():
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            raise ModelError("under torchrun, make each corpus first and give it by name")
        _build(folder, effects, seed)
    made = Corpus(folder).manifest
    if (made.get("effects"), made.get("seed")) != (effects, seed):
        raise ModelError(
            f"{folder} has {made.get('effects', 'no')} effects from seed {made.get('seed')}, not "
            f"{effects} from {seed}: repeat its run's options, or choose another folder"
        )
    return folder


def _corpus(args: Namespace) -> Report:
    windows = _build(args.out, args.effects, args.seed, args.workers, args.ray_address)
    return {"corpus": args.out, "effects": args.effects, "windows": windows}


def _import_into(folder: Path, args: Namespace, recipe: Recipe) -> Report:
    from pewam_model.importers import import_corpus

    options = _given(args, "assets", "description", "keep", "workers")
    return asdict(import_corpus(args.demonstrations, folder, recipe, **options))


def _start(args: Namespace) -> Path | None:
    if args.start is None:
        return None
    from pewam_model.checkpoint import find_weights

    return find_weights(args.start)


def _fit(args: Namespace, corpus: Path, recipe: Recipe, start: Path | None) -> Report:
    mix = None if "no-paired-corpus" in getattr(args, "ablate", ()) else args.mix_corpus
    if mix is None and recipe.mix and recipe.effects:
        if recipe.network.image_size:
            # The procedural corpus has no images, so there is nothing to rehearse.
            recipe = replace(recipe, mix=0.0)
        else:
            mix = _procedural(args.out / "mix", recipe.effects, recipe.seed + _REHEARSAL_SEED)

    import torch

    from pewam_model.export import export
    from pewam_model.training.run import train

    options = _given(args, "save_every", "loaders", "compiled")
    trained = train(corpus, args.out, recipe, mix=mix, start=start, **options)
    if torch.distributed.is_initialized():
        rank = torch.distributed.get_rank()
        torch.distributed.destroy_process_group()
        if rank:
            return {}
    if not args.export:
        return asdict(trained)
    exported = export(trained.weights, args.out / "model.onnx", recipe.sampling_steps)
    return asdict(trained) | {"model": exported.model, "parity": exported.parity}


def _train(args: Namespace) -> Report:
    if args.recipe == "finetune" and not (args.start and args.corpus):
        raise ModelError("--recipe finetune needs --from and --corpus; or use `finetune`")
    recipe = _recipe(args, start := _start(args))
    if args.corpus is None and (not recipe.effects or recipe.network.image_size):
        raise ModelError(
            "this network trains on demonstrations with images: give --corpus, made by "
            f"`pewam-model import --recipe {args.recipe}`"
        )
    corpus = args.corpus or _procedural(args.out / "corpus", recipe.effects, recipe.seed)
    return _fit(args, corpus, recipe, start)


def _finetune(args: Namespace) -> Report:
    from pewam_model.importers.find import find_files, fingerprint
    from pewam_model.windows import Corpus

    recipe, corpus = _recipe(args, start := _start(args)), args.out / "corpus"
    if not (corpus / "corpus.json").exists():
        _import_into(corpus, args, recipe)
    manifest = Corpus(corpus).manifest
    files = find_files(args.demonstrations, recipe)
    if manifest.get("sources") != fingerprint(files, args.description):
        raise ModelError(f"{args.out} holds a run on other demonstrations: choose another folder")
    for name, wanted in (("copies", recipe.copies), ("seed", recipe.seed)):
        if (made := manifest.get(name, wanted)) != wanted:
            raise ModelError(
                f"{corpus} was imported with --{name} {made}: repeat that, or choose another folder"
            )
    reasons = manifest["skipped"]
    imported = {"episodes": len(manifest["chunks"]), "skipped": len(reasons), "reasons": reasons}
    return imported | _fit(args, corpus, recipe, start)


def _export(args: Namespace) -> Report:
    from pewam_model.checkpoint import find_weights
    from pewam_model.export import export

    weights = find_weights(args.checkpoint)
    return asdict(export(weights, args.out, args.steps, args.precision, args.corpus))


def _predict(args: Namespace) -> Report:
    if args.plot:
        check_output(args.plot, ".png", ".svg", ".pdf")
    import torch

    from pewam_model.checkpoint import find_weights, load_network
    from pewam_model.importers import load_windows
    from pewam_model.network.senses import sense_shapes
    from pewam_model.predict import errors, predict

    network = load_network(find_weights(args.start))
    size, senses = network.config.image_size, sense_shapes(network.config)
    found = load_windows(args.episode, tracked=args.query != "goal", image_size=size, senses=senses)
    rows = slice(None) if args.step is None else found["step"] == args.step
    windows = {name: torch.from_numpy(values[rows]) for name, values in found.items()}
    if not len(windows["step"]):
        raise ModelError(
            f"no window starts at step {args.step}: they run from {found['step'][0]} to "
            f"{found['step'][-1]}, less any pauses"
        )
    prediction = predict(network, windows, args.query, args.steps, args.seed)
    report = {"query": args.query, "windows": len(windows["step"])}
    report |= errors(prediction, windows, args.query)
    if args.step is not None:
        for name, values in prediction._asdict().items():
            report[name] = values[0].double().round(decimals=4).tolist()
    if args.plot:
        from pewam_model.plot import plot

        plot(prediction, windows, args.query, args.plot)
        report["plot"] = args.plot
    return report


_COMMANDS: dict[str, Callable[[Namespace], Report]] = {
    "corpus": _corpus,
    "import": lambda args: _import_into(args.out, args, _recipe(args)),
    "train": _train,
    "finetune": _finetune,
    "export": _export,
    "predict": _predict,
}


def carry_out(args: Namespace) -> Report:
    """Checks the paths first, since torch takes seconds to load and a corpus minutes to make."""
    if args.command == "export":
        check_output(args.out, ".onnx")
    for folder in _given(args, "keep", *["out"] * (args.command != "export")).values():
        nearest = next(part for part in (folder, *folder.parents) if os.path.lexists(part))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            cause = "is read-only" if nearest.is_dir() else "is a file"
            raise ModelError(
                f"cannot write in {folder}, since {nearest} {cause}: name a new folder"
            )
    for folder in _given(args, "corpus", "mix_corpus").values():
        from pewam_model.windows import Corpus

        Corpus(folder)
    return _COMMANDS[args.command](args)

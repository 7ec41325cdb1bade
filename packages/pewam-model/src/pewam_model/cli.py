"""The `pewam-model` command. torch is imported only once the arguments are known to be good."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pewam_model import SHIPPED_WEIGHTS, ModelError
from pewam_model.recipes import RECIPES

__all__ = ["main"]

Report = dict[str, object]


def _whole(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not least <= (value := int(text)) <= most:
            raise argparse.ArgumentTypeError(f"{value} is not from {least} to {most}")
        return value

    return whole_number


def _build_corpus(
    folder: Path, effects: int, seed: int, workers: int | None = None, ray: str | None = None
) -> int:
    from pewam_model.corpus import build_corpus

    return build_corpus(folder, effects, seed, workers, ray)


def _corpus(args: argparse.Namespace) -> Report:
    windows = _build_corpus(args.out, args.effects, args.seed, args.workers, args.ray_address)
    return {"corpus": args.out, "effects": args.effects, "windows": windows}


def _train(args: argparse.Namespace) -> Report:
    changes = {key: getattr(args, key) for key in ("steps", "batch", "seed")}
    recipe = replace(RECIPES[args.recipe], **{k: v for k, v in changes.items() if v is not None})
    corpus = args.corpus or args.out / "corpus"
    if args.corpus is None and not (corpus / "corpus.json").exists():
        _build_corpus(corpus, recipe.effects, recipe.seed)

    from pewam_model.export import export
    from pewam_model.training.run import train

    trained = train(corpus, args.out, recipe, save_every=args.save_every)
    exported = export(trained.weights, args.out / "model.onnx")
    return asdict(trained) | {"model": exported.model, "parity": exported.parity}


def _export(args: argparse.Namespace) -> Report:
    from pewam_model.export import export

    return asdict(export(args.checkpoint, args.out, args.steps))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pewam-model", description="Train and export PEWAM.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, action: Callable[[argparse.Namespace], Report], about: str, out: str
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about)
        sub.set_defaults(action=action)
        sub.add_argument("-o", "--out", type=Path, required=True, help=out)
        sub.add_argument("--json", action="store_true", help="print the result as one object")
        return sub

    seed = _whole(0, 2**32)
    corpus = command("corpus", _corpus, "generate a procedural corpus", "a new folder")
    corpus.add_argument(
        "--effects",
        type=_whole(64, 10**6),
        default=RECIPES["quick"].effects,
        help="each is executed twice and takes about 0.5 MB (default %(default)s)",
    )
    corpus.add_argument("--seed", type=seed, default=0)
    corpus.add_argument("--workers", type=_whole(1, 1024), help="default: one for each core")
    corpus.add_argument("--ray-address", help="run on this Ray cluster")

    train = command("train", _train, "train, or resume, and export", "the run's folder")
    train.add_argument("--recipe", choices=RECIPES, default="quick", help="default: quick")
    train.add_argument(
        "--corpus", type=Path, help="default: the recipe's, made in the run's folder"
    )
    train.add_argument("--steps", type=_whole(1, 10**8), help="default: the recipe's")
    train.add_argument("--batch", type=_whole(8, 65536), help="default: the recipe's")
    train.add_argument("--seed", type=seed, help="default: the recipe's")
    train.add_argument("--save-every", type=_whole(1, 10**8), default=500, metavar="STEPS")

    export = command("export", _export, "write a checkpoint as ONNX", "the .onnx file")
    export.add_argument(
        "checkpoint", type=Path, nargs="?", default=SHIPPED_WEIGHTS, help="default: the shipped one"
    )
    export.add_argument("--steps", type=_whole(1, 50), default=1, help="Euler steps (default 1)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        report = args.action(args)
    except (ModelError, OSError) as error:
        problem = str(error)
    except ModuleNotFoundError as error:
        problem = f"{error.name} is missing: in a clone, use `uv run --group train pewam-model`"
    except KeyboardInterrupt:
        print("pewam-model: interrupted; `train` resumes when it is run again", file=sys.stderr)
        return 1
    else:
        lines = "\n".join(f"{key}: {value}" for key, value in report.items())
        print(json.dumps(report, default=str) if args.json else lines)
        return 0
    print(f"pewam-model: {problem}", file=sys.stderr)
    if args.json:
        print(json.dumps({"error": problem}))
    return 2

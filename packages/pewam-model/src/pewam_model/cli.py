"""The `pewam-model` command line. It imports nothing heavy, so that --help is quick."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from effect_spec.console import Parser, UsageError, refuse, say, within
from effect_spec.extras import how_to_install

from pewam_model import EXPORT_PRECISIONS, DivergedError, ModelError
from pewam_model.commands import carry_out
from pewam_model.recipes import ABLATIONS, CONDITIONINGS, PRECISIONS, RECIPES

__all__ = ["main"]

_WEIGHTS = "shipped, a .safetensors file, a run's folder or hf:OWNER/NAME[@REVISION]"
_RECIPES = "default: the recipe's"
_EXTRAS = {"onnxruntime": "cpu", "pyarrow": "lerobot"}
"""The extra that brings a module. `importers` brings all the others."""
_SEED, _COUNT, _STEPS = within(0, 2**32), within(1, 10**8), within(1, 50)


def _add_import(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "episodes (.npz), LIBERO or robomimic files (.hdf5), LeRobot data sets, or folders"
    add("demonstrations", type=Path, nargs="+", metavar="PATH", help=kinds)
    add("--assets", type=Path, action="append", metavar="FOLDER", help="meshes for HDF5 scenes")
    about = "a LeRobot data set's cameras and columns (default: its meta/pewam.json)"
    add("--description", type=Path, metavar="FILE", help=about)
    add("--copies", type=within(0, 64), metavar="N", help=f"nudged, of each window ({_RECIPES})")
    add("--keep", type=Path, metavar="FOLDER", help="also save each episode there, as .npz")
    add("--workers", type=within(1, 1024), metavar="N", help="default: one for each core")


def _add_training(parser: argparse.ArgumentParser, start: str | None) -> None:
    add = parser.add_argument
    add("--from", dest="start", default=start, metavar="WEIGHTS", help=f"start from {_WEIGHTS}")
    add("--steps", type=_COUNT, help=_RECIPES)
    add("--batch", type=within(8, 65536), help=f"over all processes ({_RECIPES})")
    add("--learning-rate", type=within(1e-8, 1.0), metavar="RATE", help=_RECIPES)
    add("--seed", type=_SEED, help=_RECIPES)
    add("--precision", choices=PRECISIONS, help=_RECIPES)
    add("--mix", dest="mix_corpus", type=Path, metavar="CORPUS", help="paired, or to rehearse")
    share = f"of each batch, from --mix ({_RECIPES})"
    add("--mix-share", dest="mix", type=within(0.0, 0.95), metavar="SHARE", help=share)
    add("--save-every", type=_COUNT, metavar="STEPS", help="default: 500")
    add("--loaders", type=within(0, 64), metavar="N", help="processes that read batches ahead")
    add("--compile", dest="compiled", action="store_true", help="use torch.compile")
    add("--no-export", dest="export", action="store_false", help="write no model.onnx")


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="pewam-model", description="Train, query and export PEWAM.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str, out: str | None) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about)
        if out:
            sub.add_argument("-o", "--out", type=Path, required=True, help=out)
        sub.add_argument("--json", action="store_true", help="print the result as one object")
        return sub

    add = command("corpus", "generate a procedural corpus", "a new folder").add_argument
    add(
        "--effects",
        type=within(64, 10**6),
        default=RECIPES["quick"].effects,
        help="each is executed twice and takes about 0.5 MB (default %(default)s)",
    )
    add("--seed", type=_SEED, default=0)
    add("--workers", type=within(1, 1024), help="default: one for each core")
    add("--ray-address", help="run on this Ray cluster")

    _add_import(sub := command("import", "make a corpus from demonstrations", "a new folder"))
    sub.add_argument("--recipe", choices=RECIPES, default="finetune", help="default: finetune")
    sub.add_argument("--image-size", type=within(0, 512), metavar="PIXELS", help=_RECIPES)

    add = (sub := command("train", "train, or resume, and export", "the run's folder")).add_argument
    add("--recipe", choices=RECIPES, default="quick", help="default: quick")
    add("--corpus", type=Path, help="default: the recipe's, made in the run's folder")
    add("--conditioning", choices=CONDITIONINGS, help="default: program")
    add("--image-size", type=within(16, 512), metavar="PIXELS", help=_RECIPES)
    add("--ablate", choices=ABLATIONS, action="append", default=[], help="may be repeated")
    _add_training(sub, None)

    sub = command("finetune", "import, fine-tune and export in one go", "the run's folder")
    sub.set_defaults(recipe="finetune")
    _add_import(sub)
    _add_training(sub, "shipped")

    add = command("export", "write weights as ONNX", "the .onnx file").add_argument
    add("checkpoint", nargs="?", default="shipped", help=f"{_WEIGHTS} (default: shipped)")
    add("--steps", type=_STEPS, default=1, help="Euler steps (default 1)")
    about = "fp16 is for a GPU and int8 for a CPU (default fp32)"
    add("--precision", choices=EXPORT_PRECISIONS, default="fp32", help=about)
    add("--corpus", type=Path, help="real windows, to check parity and to calibrate int8")

    add = command("predict", "ask a query along an episode", None).add_argument
    add("episode", type=Path, help="an .npz file, as from `pewam-control --episode`")
    queries = ("forward", "goal", "inverse-dynamics", "inverse")
    add("--query", choices=queries, default="forward", help="default: forward")
    add("--from", dest="start", default="shipped", metavar="WEIGHTS", help=_WEIGHTS)
    add("--step", type=within(0, 10**8), help="only this step, with its predicted numbers")
    add("--steps", type=_STEPS, default=1, help="Euler steps (default 1)")
    add("--seed", type=_SEED, default=0)
    add("--plot", type=Path, metavar="FILE", help="a .png, .svg or .pdf")
    return parser


def _in_words(value: object, *, inner: bool = False) -> str:
    if value is None:
        return "none"
    if isinstance(value, dict):
        parts = [f"{key} {_in_words(part, inner=True)}" for key, part in value.items()]
    elif isinstance(value, list):
        parts = [_in_words(part, inner=True) for part in value]
    else:
        return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(value)
    text = ", ".join(parts) or "none"
    return f"({text})" if inner else text


def main(argv: Sequence[str] | None = None) -> int:
    words, code = sys.argv[1:] if argv is None else list(argv), 2
    try:
        args = _parser().parse_args(words)
        report = carry_out(args)
    except DivergedError as error:
        problem, code = str(error), 1
    except (UsageError, ModelError, OSError) as error:
        problem = str(error)
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get(error.name or "", "importers")
        problem = f"{error.name} is missing. {how_to_install(f'pewam-model[{extra}]', 'train')}"
    except KeyboardInterrupt:
        resumes = words[:1] in (["train"], ["finetune"])
        problem, code = "interrupted" + "; the same command resumes the run" * resumes, 1
    else:
        if report:
            lines = "\n".join(f"{key}: {_in_words(value)}" for key, value in report.items())
            say(json.dumps(report, default=str) if args.json else lines)
        return 0
    return refuse("pewam-model", problem, words, code)

"""The `pewam-control` command. Heavy imports wait until the arguments are known to be good."""

import argparse
import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from effect_spec.console import Parser, UsageError, refuse, say

from pewam_control.console import add_clicks, add_program_source

__all__ = ["main"]

Report = dict[str, Any]


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="pewam-control",
        description="Run an effect program on an arm, closed loop.",
        epilog="Exits 0 on success, 1 if the task was not completed, 2 on bad input or set-up. "
        "Example: pewam-control --robot sim --example cup --video cup.mp4",
    )
    add = parser.add_argument
    robots = "sim (a Panda; the default), sim-iiwa, sim-gen3, sim-ur5e, your arm's MJCF (.xml)"
    add("--robot", default="sim", help=f"{robots}, or franka for a real arm")
    add_program_source(parser, "--program")
    policies = "pewam is the learned model (default); geometric is its teacher, as a baseline"
    add("--policy", choices=("pewam", "geometric"), default="pewam", help=policies)
    add("--model", type=Path, metavar="FILE", help="an ONNX model in place of the shipped one")
    devices = "where the model runs (default cpu); a GPU that does not start is an error"
    add("--device", choices=("cpu", "cuda", "tensorrt"), default="cpu", help=devices)
    add("--goal-image", type=Path, metavar="FILE", help="for a model conditioned on one")
    add("--seed", type=int, default=0, metavar="N", help="for jitter, push and the model's noise")
    add("--jitter", type=float, default=0.0, metavar="M", help="move each start by up to M metres")
    add("--push", type=float, default=0.0, metavar="M", help="shove the first entity M metres")
    add("--max-steps", type=int, metavar="N", help="give up after N steps, at 20 a second")
    add("--video", type=Path, metavar="FILE", help="record the run as .mp4 or .gif")
    add("--episode", type=Path, metavar="FILE", help="save the run as an .npz episode")
    add("--check", action="store_true", help="check program, model and reach, with no motion")
    add("--json", action="store_true", help="print the result as one JSON object")
    add("--camera", action="store_true", help="see the simulation only through depth cameras")
    add_clicks(parser)
    add = parser.add_argument_group("with --robot franka").add_argument
    add("--cell", type=Path, metavar="FILE", help="the robot cell (default: cell.toml)")
    add("--yes", action="store_true", help="move without asking, once the checks pass")
    add("--no-dry-run", action="store_true", help="leave the simulated run out of the checks")
    add("--log", type=Path, metavar="FILE", help="the run's .json log (default: under runs/)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        args = _parser().parse_args(words)
        report = _work(args)
    except UsageError as error:
        return refuse("pewam-control", error, words)
    except KeyboardInterrupt:
        return refuse("pewam-control", "interrupted", words, 1)
    for warning in report["warnings"]:
        say(f"pewam-control: warning: {warning}", problem=True)
    say(json.dumps(report) if args.json else _describe(args, report))
    return 0 if report["success"] else 2 if "error" in report else 1


def _work(args: argparse.Namespace) -> Report:
    if args.seed < 0:
        raise UsageError(f"--seed is {args.seed}, but must be 0 or more")
    if args.max_steps is not None and args.max_steps < 1:
        raise UsageError(f"--max-steps is {args.max_steps}, but must be 1 or more")
    if args.check and (args.video or args.episode):
        raise UsageError("--check makes no run to record: drop it, or drop --video and --episode")
    real = args.robot == "franka"
    for name in ("jitter", "push", "camera") if real else ("cell", "yes", "no_dry_run", "log"):
        if getattr(args, name):
            flag = "--" + name.replace("_", "-")
            raise UsageError(f"{flag} means nothing with --robot {args.robot}: drop it")
    if args.click and not (real or args.camera):
        raise UsageError("--click is a pixel in a camera's view: add --camera, or drop it")

    import effect_spec

    from pewam_control.policies import load_policy
    from pewam_control.protocols import Settings, SetupError

    try:
        program = effect_spec.load(args.program or args.example)
        policy = load_policy(args.policy, args.model, args.seed, args.device, args.goal_image)
        from pewam_control import sim

        scene = {"robot": args.robot, "seed": args.seed, "jitter": args.jitter, "push": args.push}
        report = {"policy": args.policy, "robot": args.robot, "seed": args.seed}
        if real:
            from pewam_control.franka.command import run_command

            found = run_command(args, program, policy)
            return {**report, **found, "replan_ms": _percentiles(found["replan_ms"])}
        if args.check:
            simulation = sim.Simulation(program, **scene)
            if args.camera:
                with sim.watch(simulation, args.seed) as watcher:
                    watcher.scene(args.click)
            problems = [asdict(problem) for problem in sim.find_problems(simulation)]
            found = {"problems": problems, "warnings": simulation.warnings}
            return {"success": not problems, **report, **found}
        settings = Settings(max_steps=args.max_steps)
        files = {"video": args.video, "episode": args.episode}
        scene |= {"camera": args.camera, "clicks": args.click}
        result = sim.simulate(program, policy, settings=settings, **scene, **files)
    except (effect_spec.ProgramError, SetupError) as error:
        raise UsageError(str(error)) from error
    return {
        "success": result.success,
        **report,
        "steps": result.steps,
        "attempts": result.attempts,
        "terminal_error_m": round(result.terminal_error_m, 5),
        "replan_ms": _percentiles(result.replan_ms),
        **({"tracking_ms": _percentiles(result.tracking_ms)} if args.camera else {}),
        "failure": asdict(result.failure) if result.failure else None,
        "offsets_m": {name: offset.round(5).tolist() for name, offset in result.offsets.items()},
        "pushed_m": round(result.pushed_m, 5),
        "warnings": result.warnings,
    }


def _percentiles(times: list[float]) -> dict[str, float | None]:
    if not times:
        return {"median": None, "p99": None}
    p99 = sorted(times)[round(0.99 * (len(times) - 1))]
    return {"median": round(statistics.median(times), 3), "p99": round(p99, 3)}


def _describe(args: argparse.Namespace, report: Report) -> str:
    if args.robot == "franka":
        from pewam_control.franka.command import describe

        return describe(report)
    if args.check:
        lines = [f"{problem['kind']}: {problem['message']}" for problem in report["problems"]]
        fine = f"ok: the program and the {args.policy} policy load, and {args.robot} reaches it all"
        return "\n".join(lines) or fine
    failure = report["failure"]
    lines = [f"failed ({failure['kind']}): {failure['message']}" if failure else "success"]
    lines.append(f"  policy          {args.policy}, simulated on {args.robot}")
    lines.append(f"  steps           {report['steps']} (attempts: {report['attempts']})")
    lines.append(f"  terminal error  {1000 * report['terminal_error_m']:.1f} mm")
    for label, key in (("re-plan", "replan_ms"), ("tracker update", "tracking_ms")):
        if (ms := report.get(key)) and ms["median"] is not None:
            lines.append(f"  {label:16}{ms['median']:.2f} ms median, {ms['p99']:.2f} ms p99")
    if args.push:
        lines.append(f"  pushed          {1000 * report['pushed_m']:.0f} mm")
    lines += [f"  wrote           {path}" for path in (args.video, args.episode) if path]
    return "\n".join(lines)

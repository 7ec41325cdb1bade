"""What each `pewam-franka` command does. Each gives a line for a person and a report."""

import select
import sys
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import effect_spec
from effect_spec.console import UsageError, say

from pewam_control.failure import place
from pewam_control.franka.arm import Arm
from pewam_control.franka.cell import TEMPLATE, Cell, load_cell
from pewam_control.franka.faults import Halt, halting_on_signals
from pewam_control.franka.hand import Hand
from pewam_control.franka.library import ModeError, franky, require_simulator
from pewam_control.franka.recovery import recover
from pewam_control.outputs import check_new, check_output
from pewam_control.protocols import SetupError

__all__ = ["carry_out"]

Result = tuple[str, dict[str, Any]]

_MOST_VIEWS = 100
_NEARLY_OPEN = 0.005
_TO_GUIDE = (
    "To guide the arm, squeeze the two buttons on its grip. An FR3 must be in Desk's Programming "
    "mode, and a Panda must have its user stop pressed."
)
_tell = partial(say, problem=True)


def carry_out(args: Namespace) -> Result:
    if args.command == "template":
        return TEMPLATE.rstrip(), {"template": TEMPLATE}
    chores = {"where": _where, "recover": _where, "open": _grip, "close": _grip}
    chores |= {"calibrate": _calibrate, "guide": _guide}
    try:
        if args.command == "board":
            return _board(args)
        if args.command == "drill":
            return _drill(args)
        cell = load_cell(args.cell, workspace=args.command == "guide")
        franky()
        return chores[args.command](args, cell)
    except (SetupError, effect_spec.ProgramError) as error:
        raise UsageError(str(error)) from error


def _board(args: Namespace) -> Result:
    from pewam_control.franka.board import write_board

    write_board(args.output)
    text = f"wrote {args.output}: print it and glue it to something stiff"
    return text, {"wrote": str(args.output)}


def _drill(args: Namespace) -> Result:
    require_simulator()
    franky()
    from pewam_control.franka.twin.drills import drill

    rows = drill(args.kind)
    lines = [", ".join(f"{key} {value}" for key, value in row.items()) for row in rows]
    return "\n".join(lines), {"success": all(row["ok"] for row in rows), "rows": rows}


def _where(args: Namespace, cell: Cell) -> Result:
    recovering = args.command == "recover"
    try:
        arm = Arm(cell, Halt(), recover=recovering)
    except ModeError:
        if not recovering:
            raise
        recover(cell.address)
        arm = Arm(cell, Halt())
    with closing(arm):
        now = arm.reading
    report = {"position": now.position.tolist(), "joints": now.joints.tolist(), "mode": now.mode}
    report |= {"errors": now.errors, "success": args.command == "where" or not now.errors}
    state = f"its mode is {now.mode}, with {now.errors or 'no errors'}"
    return f"the hand is at {place(now.position)}; {state}", report


def _grip(args: Namespace, cell: Cell) -> Result:
    halt = Halt()
    with closing(Hand(cell, halt)) as hand:
        if args.command == "open" and args.home:
            hand.home()
        hand.want(hand.max_width if args.command == "open" else 0.0)
        hand.settle()
    if halt.fault:
        raise SetupError(str(halt.fault))
    holding = "holds something" if hand.holding else "is empty"
    done = args.command == "close" or hand.width > hand.max_width - _NEARLY_OPEN
    report = {"success": done, "opening_m": hand.width, "holding": hand.holding}
    return f"the hand is open {1000 * hand.width:.0f} mm and {holding}", report


def _calibrate(args: Namespace, cell: Cell) -> Result:
    from pewam_control.franka.calibration import collect_views
    from pewam_control.franka.feed import Feed
    from pewam_control.franka.handeye import FEWEST_VIEWS, solve_hand_eye

    fixed = {name: entry for name, entry in cell.cameras.items() if entry.calibration}
    entry = fixed.get(args.camera or (next(iter(fixed)) if len(fixed) == 1 else ""))
    if entry is None or entry.calibration is None:
        raise SetupError(f"give --camera, one of those with a `calibration` line: {sorted(fixed)}")
    if not FEWEST_VIEWS <= args.views <= _MOST_VIEWS:
        raise SetupError(f"--views is {args.views}; it must be {FEWEST_VIEWS} to {_MOST_VIEWS}")
    check_output(entry.calibration, ".json")
    check_new(entry.calibration, replace=args.replace)
    halt = Halt()
    # The board is found in colour, so the feed is not one that tracks and needs live depth.
    colour = replace(entry, calibration=None)
    with closing(Arm(cell, halt)) as arm, closing(Feed(colour, lambda: arm.reading.time)) as feed:
        _tell(_TO_GUIDE)
        _tell("Guide the board to a pose in view and let go. Ctrl-C ends with the views so far.")
        with halting_on_signals(halt):
            views = collect_views(arm, feed, halt, args.views, _tell)
    if halt.fault and halt.fault.cause != "interrupted":
        raise SetupError(str(halt.fault))
    fit = solve_hand_eye(views, feed.frame.intrinsics)
    fit.save(entry.calibration)
    text = (
        f"wrote {entry.calibration}: the camera is at {place(fit.base_from_camera[:3, 3])}; over "
        f"{fit.views} views the residual is {1000 * fit.residual_m:.2f} mm "
        f"({fit.residual_px:.2f} px)"
    )
    return text, {**fit.to_dict(), "wrote": str(entry.calibration)}


def _typed() -> str | None:
    if not select.select([sys.stdin], [], [], 0)[0]:
        return None
    return (sys.stdin.readline() or "q").strip().lower()


def _guide(args: Namespace, cell: Cell) -> Result:
    from pewam_control.camera_scene import clicks_of
    from pewam_control.franka.guiding import record_guided
    from pewam_control.franka.session import Session

    check_output(args.episode, ".npz")
    check_new(args.episode, replace=args.replace)
    with Session(cell, effect_spec.load(args.program or args.example)) as session:
        if not session.look(clicks_of(session.program, args.click)):
            raise SetupError("\n".join(["a check failed:", *map(str, session.checks)]))
        _tell(_TO_GUIDE)
        _tell("Recording. Enter closes or opens the hand; q and Enter, or Ctrl-C, ends it.")
        with halting_on_signals(session.halt):
            episode = record_guided(session, _typed)
            episode.save(args.episode)
    fault = session.halt.fault
    cut = str(fault) if fault and fault.cause != "interrupted" else None
    text = f"wrote {args.episode}: {len(episode)} steps" + (f", cut short by {cut}" if cut else "")
    return text, {
        "success": not cut,
        "steps": len(episode),
        "stop": cut,
        "wrote": str(args.episode),
    }

"""`effect-perception record`."""

import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from typing import Any

from effect_spec.outputs import check_output, replacing

from effect_perception.camera import RealSense
from effect_perception.errors import InputError

__all__ = ["record"]

_WARM_UP_S = 1.0
"""Exposure settles in this time, and would otherwise pass for change in the scene."""


def record(args: Namespace) -> tuple[dict[str, Any], str]:
    check_output(args.out, ".db3")
    if args.out.exists() and not args.force:
        raise InputError(f"{args.out} exists. Give another name, or --force to replace it.")
    if not 0 < min(args.size) <= max(args.size) <= 4096:
        raise InputError(f"--size is {args.size}. Give one that the camera has, such as 640 480.")
    frames, cut_short = 0, None
    with replacing(args.out) as partial:
        size = (args.size[0], args.size[1])
        with RealSense(args.serial, size=size, rate_hz=args.rate, record_to=partial) as camera:
            camera.set_recording(False)
            began = camera.read().time
            while (first := camera.read()).time < began + _WARM_UP_S:
                pass
            camera.set_recording(True)
            print(f"Recording for {args.seconds:g} s. Ctrl-C ends it sooner.", file=sys.stderr)
            try:
                with suppress(KeyboardInterrupt):
                    while camera.read().time < first.time + args.seconds:
                        frames += 1
            except InputError as error:
                cut_short = f"{error} The {frames} frames so far are in {args.out}."
            # A second Ctrl-C must not discard the file while it is being finished.
            with suppress(KeyboardInterrupt):
                camera.close()
    result = {"success": not cut_short, "recording": str(args.out), "frames": frames}
    after = shlex.join(["effect-perception", "compile", str(args.out), "-o", "program.json"])
    if cut_short:
        return result | {"error": cut_short}, cut_short
    return result, f"{frames} frames are in {args.out}. Next: {after}"

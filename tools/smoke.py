"""Each package's main job, with nothing but the package installed: `python -I smoke.py JOB`."""

import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

__all__ = ["JOBS"]

_SCRIPTS = Path(sys.executable).parent


def _run(line: str) -> str:
    name, *words = line.split()
    return subprocess.check_output([_SCRIPTS / name, *words], text=True)


def _report(line: str) -> Any:
    return json.loads(_run(f"{line} --json"))


def _expect(holds: bool, found: object) -> None:
    if not holds:
        raise SystemExit(f"unexpected result: {found}")


def _edit_a_program() -> None:
    _run("effect-spec new --from 0.45 -0.15 --to 0.5 0.15 -o a.json")
    _run("effect-spec edit a.json --shift-terminal 0 0.05 0 -o b.json")
    end = _report("effect-spec show b.json")["stages"][0]["end"]
    _expect(math.dist(end[:2], (0.5, 0.2)) < 1e-6, end)
    _expect("properties" in (schema := json.loads(_run("effect-spec schema"))), schema)


def _compile_tracks() -> None:
    import numpy as np
    from effect_perception import Demonstration, Hand, compile_program
    from effect_spec import templates

    _run("effect-perception --help")
    shown = templates.pick_and_place((0.45, -0.15), (0.5, 0.15))
    stage = shown.stages[0]
    track = np.array([stage.track[0]] * 10 + [*stage.track] + [stage.terminal] * 10)
    hand = [Hand(fingertips=stage.contact.points + (f - track[0]).mean(0)) for f in track]
    found = compile_program(Demonstration(shown.entities, {stage.entity: track}, hand)).stages
    _expect(len(found) == 1 and np.allclose(found[0].terminal, stage.terminal, atol=0.005), found)


def _run_the_cup() -> None:
    report = _report("pewam-control --example cup")
    _expect(report["success"] and report["policy"] == "pewam", report)


def _serve_the_editor() -> None:
    words = ["--example", "cup", "--port", "0", "--no-browser"]
    with subprocess.Popen([_SCRIPTS / "pewam-edit", *words], stdout=subprocess.PIPE) as editor:
        try:
            line = editor.stdout.readline().decode() if editor.stdout else ""
            page = HTTPConnection(re.findall(r"127\.0\.0\.1:\d+", line)[0], timeout=60)
            page.request("GET", "/")
            _expect(b"<html" in (start := page.getresponse().read()[:2000]), start)
        finally:
            editor.terminate()


def _export_the_model() -> None:
    report = _report("pewam-model export -o model.onnx")
    _expect(report["parity"] < 1e-3 and Path("model.onnx").stat().st_size > 1e6, report)


def _run_a_benchmark() -> None:
    report = _report(
        "pewam-bench run sim-pinch --dev --cell 00[0-3] --policy geometric --workers 1"
    )
    _expect(report["episodes"] >= 4 and report["successes"] >= report["episodes"] / 2, report)


JOBS: dict[str, Callable[[], None]] = {
    "effect-spec": _edit_a_program,
    "effect-perception": _compile_tracks,
    "pewam-control[cpu]": _run_the_cup,
    "pewam-control[cpu,editor]": _serve_the_editor,
    "pewam-model[cpu]": _export_the_model,
    "pewam-bench": _run_a_benchmark,
}
"""By the requirement that is installed for it. A package's jobs share an environment, in order."""

if __name__ == "__main__":
    home = Path.cwd()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        try:
            JOBS[sys.argv[1]]()
        finally:
            os.chdir(home)

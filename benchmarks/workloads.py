"""The inputs and calls that scaling.py measures. It runs this file in a process for each."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import process_time

import effect_spec
from effect_spec import Entity, Program, edits, templates

Call = Callable[[], object]


def program_of(frames: int = 0, stages: int = 1, entities: int = 1) -> Program:
    """A cube is carried to and fro, in front of rows of loose cubes."""
    there = templates.pick_and_place((0.45, -0.1), (0.45, 0.1), lift=0.04)
    if frames:
        (stage,) = there.stages
        ends = stage.track[-1], *stage.track[-2::-1]

        def between(place: float) -> effect_spec.Keypoints:
            index, share = divmod(place, 1)
            corners = zip(ends[int(index)], ends[int(index) + 1], strict=True)
            return tuple(
                tuple(round(a + share * (b - a), 6) for a, b in zip(p, q, strict=True))
                for p, q in corners
            )

        track = tuple(between(i * (len(ends) - 1) / frames) for i in reversed(range(frames)))
        there = replace(there, stages=(replace(stage, track=track),))
    both = (*there.stages, *edits.reverse(there).stages)
    scene = dict(there.entities)
    for i in range(entities - 1):
        x, y = 0.25 + 0.08 * (i // 20), 0.08 * (i % 20) - 0.65
        corners = scene["object"].keypoints
        scene[f"cube {i}"] = Entity(tuple((a + x, b + y, c) for a, b, c in corners))
    return Program(scene, tuple(both[i % 2] for i in range(stages)))


def write_records(path: str, size: int) -> None:
    setup = {"v": 1, "protocol": "own", "policy": "pewam", "code": "0", "versions": {}, "steps": 9}
    rows = (
        setup | {"cell": str(i % 50), "episode": i // 50, "success": i % 7 > 0} for i in range(size)
    )
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_episode(path: str | Path, stages: int = 1, seed: int = 0) -> None:
    from pewam_control.policies import load_policy
    from pewam_control.sim import simulate

    policy = load_policy("geometric")
    simulate(program_of(stages=stages), policy, seed=seed, jitter=0.02, episode=Path(path))


def write_input(path: str, dimension: str, size: int) -> None:
    if dimension == "records":
        write_records(path, size)
    elif dimension == "carries":
        write_episode(path, stages=size)
    elif dimension == "episodes":
        Path(path).mkdir()
        for seed in range(size):
            write_episode(Path(path, f"{seed}.npz"), seed=seed)
    elif dimension == "files":
        assets = Path(find_spec("robosuite").origin).parent / "models/assets"
        for number in range(size):
            shutil.copytree(assets / "demonstrations/lift", Path(path, str(number)))
    elif dimension in ("frames", "stages", "entities"):
        effect_spec.save(program_of(**{dimension: size}), path)


def compiling(program: Program) -> Call:
    """A demonstration with a frame for each of the program's, and a second's rest between moves."""
    import numpy as np
    from effect_perception import Demonstration, Hand, compile_program

    frames = [frame for s in program.stages for frame in (*[s.track[0]] * 20, *s.track, s.terminal)]
    track = np.array(frames + frames[-1:] * 20)
    rate_hz = 20 * max(len(program.stages[0].track) / 100, 1)
    demo = Demonstration(program.entities, {"object": track}, [Hand()] * len(track), rate_hz)
    return partial(compile_program, demo)


def storing(program: Program) -> Call:
    import numpy as np
    from pewam_control.episode import Episode

    steps, rng = max(len(program.stages[0].track), 200), np.random.default_rng(0)
    shapes = {"keypoints": (len(program.entities), 8, 3), "position": (3,), "opening": ()}
    arrays = {name: rng.random((steps, *s)) for name, s in (shapes | {"action": (7,)}).items()}
    episode = Episode(
        program, np.arange(steps), rotation=np.tile(np.eye(3), (steps, 1, 1)), **arrays
    )
    return lambda: (episode.save("out.npz"), Episode.load("out.npz"))


def placing(cubes: int) -> Call:
    """In memory, so that even the small crowd is several rows deep: a file holds only 256."""
    import numpy as np
    from pewam_control.sim import Simulation
    from pewam_control.sim.layout import Layout

    program, limits = program_of(entities=cubes), Simulation(program_of()).limits
    return lambda: Layout(program, limits).jitter(0.02, np.random.default_rng(0))


def editing(path: str, *, opened: bool) -> Call:
    """The server's share of opening the page, or of one drag. No browser is connected."""
    from pewam_control.editor.draft import Draft
    from pewam_control.editor.page import Page
    from pewam_control.editor.server import LoopbackServer
    from pewam_control.policies import load_policy

    with redirect_stdout(sys.stderr):
        server = LoopbackServer(0)

    def page() -> Page:
        draft = Draft(Path(path), Path.cwd())
        return Page(server, draft, partial(load_policy, "pewam"), "pewam", "sim")

    shift = partial(edits.shift_terminal, offset=(0.02, 0, 0), stage=0)
    return partial(page().edit, shift) if opened else page


def calibrating(count: int) -> Call:
    """The fit of `pewam-franka calibrate`, to views of 35 corners with 0.2 px of noise."""
    import numpy as np
    from effect_perception.camera import Intrinsics, transformed
    from pewam_control.franka.handeye import View, pose, solve_hand_eye
    from pewam_control.geometry import from_rotvec

    import_module("cv2")  # The fit would load it on first use.
    rng, lens = np.random.default_rng(0), Intrinsics(640, 480, 610.0, 610.0, 320.0, 240.0)
    corners = 0.02 * np.indices((7, 5, 1)).reshape(3, -1).T
    turns, places = rng.uniform(-0.35, 0.35, (count, 3)), rng.uniform(-0.05, 0.05, (count, 3))
    views = []
    for hand in map(pose, from_rotvec(turns), places + np.array([0, 0, 0.6])):
        pixels = lens.project(transformed(hand, corners))
        views.append(View(hand, corners, pixels + rng.normal(0, 0.2, pixels.shape)))
    return partial(solve_hand_eye, views, lens)


def prepare(name: str, path: str, size: int) -> Call:
    if name == "solve_hand_eye":
        return calibrating(size)
    if name == "Layout.jitter":
        return placing(size)
    if name.startswith("pewam-edit"):
        return editing(path, opened=name.endswith("drag"))
    program, offset = effect_spec.load(path), (0.01, 0, 0)
    makers = {"compile_program": compiling, "Episode.save, load": storing}
    if name in makers:
        return makers[name](program)
    return {
        "effect_spec.load": partial(effect_spec.load, path),
        "effect_spec.save": partial(effect_spec.save, program, "out.json"),
        "edits.shift_terminal": partial(edits.shift_terminal, program, offset, 0),
        "edits.turn_terminal": partial(edits.turn_terminal, program, 30, 0),
        "edits.rotate_contact": partial(edits.rotate_contact, program, 30, 0),
        "edits.move_contact": partial(edits.move_contact, program, offset, 0),
        "edits.transform": partial(edits.transform, program, offset, 30),
        "edits.reverse": partial(edits.reverse, program),
        "edits.drop_track": partial(edits.drop_track, program),
        "edits.chain": partial(edits.chain, program, program),
        "edits.select_stages": partial(edits.select_stages, program, range(len(program.stages))),
    }[name]


def time_call(name: str, path: str, size: int) -> None:
    """Prints the call's own CPU time, without imports or the making of its input."""
    call = prepare(name, path, size)
    start = process_time()
    call()
    print(process_time() - start, flush=True)


def in_a_cell(command: list[str]) -> int:
    """Runs a command beside a cell.toml that names franky-sim, on a network of its own."""
    from pewam_control.franka.twin.practice import practice_cell

    with practice_cell(camera=False) as rig:
        Path("cell.toml").write_text(
            f'version = 1\n[robot]\naddress = "{rig.cell.address}"\nrealtime = false\n'
            f"[limits]\nstate_age = {rig.cell.limits.state_age}\n"
        )
        return subprocess.call(command)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["input", path, dimension, size]:
            write_input(path, dimension, int(size))
        case ["call", name, path, size]:
            time_call(name, path, int(size))
        case ["cell", *command]:
            sys.exit(in_a_cell(command))
        case _:
            sys.exit(__doc__)

"""Make docs/media/cup.gif: the cup example with a 5 cm shove, run by the product."""

import argparse
import sys
from pathlib import Path

import effect_spec
from pewam_control.loop import Step, run
from pewam_control.policies import load_policy
from pewam_control.protocols import SetupError
from pewam_control.sim import Simulation
from pewam_control.sim.camera import Camera
from pewam_control.video import write_video

ROOT = Path(__file__).resolve().parents[1]
MAX_BYTES = 1_500_000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", choices=("pewam", "geometric"), default="pewam")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "docs/media/cup.gif")
    args = parser.parse_args()
    program = effect_spec.load(ROOT / "examples/cup.json")
    steps: list[Step] = []
    try:
        policy = load_policy(args.policy, args.model, args.seed)
        simulation = Simulation(program, seed=args.seed, push=0.05)
        run(program, simulation, simulation, policy, on_step=steps.append)
        if failure := simulation.judge().failure:
            print(f"the run failed, so nothing was written: {failure.message}", file=sys.stderr)
            return 1
        with Camera(simulation, 640, 400) as camera:
            camera.view.lookat, camera.view.distance = (0.42, 0.0, 0.2), 1.2
            camera.view.azimuth, camera.view.elevation = 148.0, -20.0
            frames = list(camera.replay([step.stage for step in steps]))
        write_video(args.output, frames + [frames[-1]] * 15)
    except SetupError as error:
        parser.error(str(error))
    size = args.output.stat().st_size
    print(f"{args.output}: {len(frames)} frames of the {args.policy} policy, {size / 1e6:.2f} MB")
    return 0 if size <= MAX_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())

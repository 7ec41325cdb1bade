"""The forward query's error over a folder of episodes, pooled over their moving windows.

uv run --group bench pewam-bench demonstrate libero-40 --cell 'goal-*' --episodes 1 -o forward
uv run --group bench python benchmarks/forward.py forward
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import torch
from pewam_model import SHIPPED_WEIGHTS
from pewam_model.checkpoint import load_network
from pewam_model.importers import load_windows
from pewam_model.predict import errors, predict


def main(folder: Path) -> None:
    episodes = [load_windows(path) for path in sorted(folder.glob("*.npz"))]
    if not episodes:
        sys.exit(f"there are no .npz episodes in {folder}. {__doc__}")
    windows = {k: torch.from_numpy(np.concatenate([e[k] for e in episodes])) for k in episodes[0]}
    prediction = predict(load_network(SHIPPED_WEIGHTS), windows, "forward")
    print(json.dumps({"episodes": len(episodes), **errors(prediction, windows, "forward")}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)

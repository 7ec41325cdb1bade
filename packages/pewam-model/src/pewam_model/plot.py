"""A picture of predictions against what really happened."""

from io import BytesIO
from pathlib import Path

import torch
from matplotlib.figure import Figure

from pewam_model.network import QUERIES
from pewam_model.network.frame import Batch
from pewam_model.outputs import write_atomically
from pewam_model.predict import Prediction

__all__ = ["plot"]

_MOST_WINDOWS = 16


def plot(prediction: Prediction, windows: Batch, query: str, path: Path) -> None:
    """From above and from the side: the real paths, and a short predicted one from each dot."""
    gives_effect, _, gives_action, _ = QUERIES[query]
    entity, hand = windows["entity"].mean(1), windows["position"]
    things = [
        ("entity", "tab:orange", entity, windows["realised"].mean(2), prediction.effect.mean(2)),
        ("hand", "tab:blue", hand, windows["positions"], prediction.positions),
    ]
    level = int(hand[:, 1].max() - hand[:, 1].min() > hand[:, 0].max() - hand[:, 0].min())
    figure = Figure((11, 5), layout="constrained")
    figure.suptitle(f"The {query} query")
    views = {"from above": [0, 1], "from the side": [level, 2]}
    for axes, (title, shown) in zip(figure.subplots(1, 2), views.items(), strict=True):
        for thing, given in zip(things, (gives_effect, gives_action), strict=True):
            name, colour, now, real, guess = thing
            whole = torch.cat([now, real[-1]])[:, shown]
            axes.plot(*whole.T, color=colour, alpha=0.25, linewidth=6, label=f"{name}, real")
            for row in () if given else range(0, len(now), len(now) // _MOST_WINDOWS + 1):
                line = torch.cat([now[row, None], guess[row]])[:, shown]
                label = None if row else f"{name}, predicted"
                axes.plot(*line.T, ".-", color=colour, markevery=[0], linewidth=1, label=label)
        x, y = (f"{'xyz'[axis]} (m)" for axis in shown)
        axes.set(title=title, xlabel=x, ylabel=y)
        axes.set_aspect("equal", "datalim")
    axes.legend()
    figure.savefig(content := BytesIO(), format=path.suffix[1:])
    write_atomically(path, content.getvalue())

"""The report as one HTML file that loads nothing and runs no script."""

import base64
import io
from collections.abc import Sequence
from html import escape

import matplotlib as mpl
from matplotlib.figure import Figure

from pewam_bench.summary import Summary, Tally
from pewam_bench.tables import MAX_CELLS, Table, by_protocol

__all__ = ["page"]

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #ddd; text-align: left }
img { max-width: 100%; display: block; margin: 1rem 0 }
"""


def _image(figure: Figure, description: str) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    data = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{data}">'


def _rates(rows: Sequence[str], series: dict[str, dict[str, Tally]]) -> Figure:
    """A dot and its interval for each row and series."""
    figure = Figure(figsize=(7, 0.6 + len(rows) * (0.14 + 0.1 * len(series))))
    axes = figure.subplots()
    for number, (label, tallies) in enumerate(series.items()):
        offset = 0.7 * ((number + 0.5) / len(series) - 0.5)
        heights = [rows.index(row) + offset for row in tallies]
        low, high = zip(*(tally.interval for tally in tallies.values()), strict=True)
        axes.hlines(heights, low, high, color=f"C{number}")
        rates = [tally.rate for tally in tallies.values()]
        axes.plot(rates, heights, "o", color=f"C{number}", label=label, markersize=4)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5), xlabel="success, 95% interval")
    axes.set_yticks(range(len(rows)), rows)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.grid(axis="x", alpha=0.3)
    axes.legend(loc="upper left", bbox_to_anchor=(1.04, 1), frameon=False)
    return figure


def _failures(summaries: Sequence[Summary]) -> Figure:
    figure = Figure(figsize=(7, 0.6 + 0.25 * len(summaries)))
    axes = figure.subplots()
    rows, left = range(len(summaries)), [0.0] * len(summaries)
    for kind in dict.fromkeys(kind for s in summaries for kind in s.total.failures):
        shares = [s.total.failures.get(kind, 0) / s.total.episodes for s in summaries]
        axes.barh(rows, shares, left=left, label=kind)
        left = [a + b for a, b in zip(left, shares, strict=True)]
    axes.set_yticks(rows, [f"{s.setup.protocol}, {s.setup.label}" for s in summaries])
    axes.set(ylim=(len(summaries) - 0.5, -0.5), xlabel="failed episodes, by kind")
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.legend(loc="upper left", bbox_to_anchor=(1.04, 1), frameon=False)
    return figure


def _plots(summaries: Sequence[Summary]) -> list[str]:
    protocols = by_protocol(summaries)
    series: dict[str, dict[str, Tally]] = {}
    for s in summaries:
        series.setdefault(f"{s.setup.label} {s.setup.model or ''}", {})[s.setup.protocol] = s.total
    parts = ["<h2>Plots</h2>", _image(_rates(list(protocols), series), "Success by protocol")]
    if failing := [s for s in summaries if s.total.failures]:
        parts.append(_image(_failures(failing), "Failures by kind"))
    for name, runs in protocols.items():
        cells = list(dict.fromkeys(cell for run in runs for cell in run.cells))
        if 1 < len(cells) <= MAX_CELLS:
            own = {f"{r.setup.label} {r.setup.model or ''}": dict(r.cells) for r in runs}
            parts += [f"<h3>{escape(name)}</h3>", _image(_rates(cells, own), f"{name} by cell")]
    return parts


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    rows = "\n".join([row("th", table.header), *(row("td", cells) for cells in table.rows)])
    return f"<h2>{escape(table.title)}</h2>\n<table>\n{rows}\n</table>\n<p>{escape(table.note)}</p>"


def page(summaries: Sequence[Summary], tables: Sequence[Table]) -> str:
    with mpl.rc_context({"text.parse_math": False, "svg.hashsalt": "pewam", "font.size": 9}):
        plots = _plots(summaries) if summaries else []
    first, *rest = map(_table, tables)
    head = f'<meta charset="utf-8">\n<title>PEWAM benchmarks</title>\n<style>{_STYLE}</style>'
    body = "\n".join(["<h1>PEWAM benchmarks</h1>", first, *plots, *rest])
    return f'<!doctype html>\n<html lang="en">\n{head}\n{body}\n</html>\n'

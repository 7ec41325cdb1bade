"""Reads records, and writes their tables into a marked block of a Markdown file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from pewam_control.protocols import SetupError

from pewam_bench import POLICIES
from pewam_bench.records import read_records
from pewam_bench.registry import built_in
from pewam_bench.speed import Speed
from pewam_bench.summary import Summary, summarize
from pewam_bench.tables import Table, tables

__all__ = ["BEGIN", "END", "Report", "read_report", "with_block"]

BEGIN = "<!-- pewam-bench report: begin -->"
END = "<!-- pewam-bench report: end -->"


@dataclass(frozen=True)
class Report:
    summaries: Sequence[Summary]
    speeds: Sequence[Speed]

    @property
    def tables(self) -> list[Table]:
        return tables(self.summaries, self.speeds)

    def markdown(self) -> str:
        return "\n\n".join(table.markdown() for table in self.tables)


def _is_another_format(file: Path) -> bool:
    """A Franka run's log, which also goes under runs/, and a program each name their format."""
    try:
        return "format" in json.loads(file.read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted([*path.glob("*.jsonl"), *filterfalse(_is_another_format, path.glob("*.json"))])


def read_report(paths: Sequence[Path]) -> Report:
    """From files of records (.jsonl), results of `speed` (.json) and folders of both."""
    files = dict.fromkeys(file for path in paths for file in _files(path))
    known = built_in()
    runs = [read_records(file) for file in files if file.suffix != ".json"]
    summaries = [summarize(run, known.get(run[0].setup.protocol)) for run in runs if run]
    speeds = [Speed.read(file) for file in files if file.suffix == ".json"]
    if not summaries and not speeds:
        raise SetupError(
            f"There are no records in {', '.join(map(str, paths))}. "
            "Make some with `pewam-bench run`, and give their file or folder."
        )

    def place(summary: Summary) -> tuple[object, ...]:
        s = summary.setup
        return (
            [*known, s.protocol].index(s.protocol),
            s.protocol,
            s.dev,
            s.switches.flags(),
            [*POLICIES, s.policy].index(s.policy),
        )

    return Report(sorted(summaries, key=place), speeds)


def with_block(docs: Path, block: str) -> str:
    """The file's text, with `block` between the two marks."""
    try:
        text = docs.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise SetupError(f"Cannot read {docs} as UTF-8 text: {error}") from error
    before, begin, rest = text.partition(BEGIN)
    _, end, after = rest.partition(END)
    if not begin or not end:
        raise SetupError(f"{docs} has no place for the tables. Add the lines {BEGIN} and {END}.")
    return f"{before}{BEGIN}\n\n{block}\n\n{END}{after}"

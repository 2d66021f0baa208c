"""The comparison of runs that were started by hand, as text, Markdown or CSV."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from isaac_tune.metrics.metric import TERM
from isaac_tune.report.compare import (
    INTERVALS,
    figures,
    markdown_table,
    markdown_text,
    with_ends,
    without_empty_columns,
)
from isaac_tune.report.csv_tables import csv_text
from isaac_tune.report.hand_tables import HandRow, HandTable
from isaac_tune.text import aligned, listing, number, printable

_MOST_DIFFERENCES = 8
_TITLES = ("run", "n", "mean", "95% interval", "difference", "95% interval", "last step", "at its end")


def caption(tables: Sequence[HandTable]) -> str:
    sentences = []
    rows = [row for table in tables for row in table.rows]
    if any(len(row.scored) > 1 for row in rows):
        sentences.append(INTERVALS)
    if any(len(row.scored) == 1 and not row.is_baseline for row in rows):
        sentences.append("A row with n = 1 is one seed, so its difference may be luck.")
    if any(name.startswith(TERM) for table in tables for name in table.shown):
        sentences.append("A term is shown without its weight, for each step that the robot lived.")
    return " ".join(sentences)


def cells(table: HandTable, shown: Sequence[str], most_differences: int = _MOST_DIFFERENCES) -> list[list[str]]:
    lines = [[*_TITLES, *shown, "notes", "differs from the baseline by"]]
    for row in table.rows:
        scores = figures(row.estimate, sign="") if row.estimate else ("", "")
        difference = ("baseline" if row.is_baseline else "", "")
        if row.difference:
            difference = figures(row.difference, sign="+")
        end = [f"{row.last_step:,.0f}", "" if row.at_end is None else number(row.at_end)]
        metrics = [number(row.metrics.get(name)) for name in shown]
        words = ["; ".join(row.notes), listing(row.differences, most_differences)]
        lines.append([row.name, str(len(row.scored)), *scores, *difference, *end, *metrics, *words])
    return without_empty_columns(lines)


def metric_cells(table: HandTable, names: Sequence[str]) -> list[list[str]]:
    lines = [["run", *names]]
    for row in table.rows:
        if row.metrics:
            lines.append([row.name, *(number(row.metrics.get(name)) for name in names)])
    return without_empty_columns(lines)


def _as_text(tables: Sequence[HandTable]) -> str:
    lines, width = [], shutil.get_terminal_size((120, 24)).columns
    for table in tables:
        lines += [printable(table.title), "", *aligned(cells(table, ())), ""]
        for block in _metric_blocks(table, width):
            lines += [*block, ""]
    return "\n".join([*lines, *textwrap.wrap(caption(tables), width), ""])


def _metric_blocks(table: HandTable, width: int) -> Iterator[list[str]]:
    """As many columns at a time as fit, since a task may have twenty terms."""

    def block(names: list[str]) -> list[str]:
        return aligned(metric_cells(table, names))

    if not any(row.metrics for row in table.rows):
        return
    names: list[str] = []
    for name in table.shown:
        if names and max(map(len, block([*names, name]))) > width:
            yield block(names)
            names = []
        names.append(name)
    if names:
        yield block(names)


def _as_markdown(tables: Sequence[HandTable]) -> str:
    lines = []
    for table in tables:
        lines += [markdown_text(table.title), "", *markdown_table(cells(table, table.shown)), ""]
    return "\n".join([*lines, markdown_text(caption(tables)), ""])


def _as_csv(tables: Sequence[HandTable]) -> str:
    shown = list(dict.fromkeys(name for table in tables for name in table.shown))
    titles = ["configuration", "task", "n", "mean", "low", "high", "difference", "difference_low", "difference_high"]
    titles += ["objective", "step", "last_step", "at_end", *(f"metric:{name}" for name in shown)]
    lines: list[list[Any]] = [[*titles, "notes", "differences", "folders"]]
    for table in tables:
        lines += [_csv_line(table, row, shown) for row in table.rows]
    return csv_text(lines)


def _csv_line(table: HandTable, row: HandRow, shown: list[str]) -> list[Any]:
    step = round(next(iter(row.readings.values())).step)
    scores = [len(row.scored), *with_ends(row.estimate), *with_ends(row.difference)]
    moment = [table.yardstick.metric, step, round(row.last_step), row.at_end]
    notes = ["baseline", *row.notes] if row.is_baseline else row.notes
    words = ["; ".join(notes), "; ".join(row.differences), "; ".join(str(run.folder) for run in row.readings)]
    return [row.name, table.task, *scores, *moment, *map(row.metrics.get, shown), *words]


FORMATS: dict[str, Callable[[Sequence[HandTable]], str]] = {"text": _as_text, "csv": _as_csv, "markdown": _as_markdown}

"""The page that compares runs that were started by hand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from isaac_tune.by_hand.hand_run import HandRun
from isaac_tune.report.hand_tables import HandRow, HandTable
from isaac_tune.report.hand_text import caption, cells, metric_cells
from isaac_tune.report.page.chart_data import key_label, label
from isaac_tune.report.page.comparison_data import LONGEST_NAME, MOST_BANDS, band_of
from isaac_tune.report.page.render import write_chart_page
from isaac_tune.report.page.templates import embedded_json
from isaac_tune.sources.whole_file import Series

_MOST_DIFFERENCES = 40


def write_hand_page(path: Path, folders: Sequence[str], tables: Sequence[HandTable]) -> None:
    bands = [band for table in tables for band in _bands(table, _prefix(table, tables))]
    shown = []
    for table in tables:
        parts = [cells(table, (), _MOST_DIFFERENCES), metric_cells(table, table.shown)]
        shown.append({"title": table.title, "parts": list(filter(None, parts))})
    runs = sum(len(row.readings) for table in tables for row in table.rows)
    write_chart_page(
        path,
        "hand_runs.html",
        folders=folders,
        runs=runs,
        tables=shown,
        caption=caption(tables),
        most_bands=MOST_BANDS,
        data=embedded_json({"metric": "", "rows": bands}),
    )


def _prefix(table: HandTable, tables: Sequence[HandTable]) -> str:
    if len(tables) == 1:
        return ""
    same_task = [other for other in tables if other.task == table.task]
    return f"{table.task}: " if table is same_task[0] else f"{table.task} ({table.yardstick.reference.profile.name}): "


def _bands(table: HandTable, prefix: str) -> Iterator[dict[str, Any]]:
    """For each metric: the baseline, and as many of the best rows as a figure can tell apart."""
    yardstick = table.yardstick
    rows = sorted(table.rows, key=lambda row: not row.is_baseline)[:MOST_BANDS]
    offset = 0 if yardstick.counts_env_steps else yardstick.reference.profile.step_before_the_first
    for metric in [yardstick.metric, *table.shown]:
        for row in rows:
            curves = _curves(row, metric, yardstick.metric)
            by_step = [(yardstick.position_of(run, each.steps) + offset, each.values) for run, each in curves.items()]
            by_second = [(each.times - run.started, each.values) for run, each in curves.items()]
            yield {
                "name": label(row.name, LONGEST_NAME),
                "isBaseline": row.is_baseline,
                "task": label(prefix + metric, 120),
                "metric": key_label(metric, 60),
                "common_step": yardstick.position + offset,
                "n": len(curves),
                "steps": band_of(by_step),
                "seconds": band_of(by_second),
            }


def _curves(row: HandRow, metric: str, scored_metric: str) -> dict[HandRun, Series]:
    curves = {}
    for run in row.scored or [max(row.readings, key=lambda each: each.last_step)]:
        curve = row.readings[run].curve if metric == scored_metric else run.curve(metric)
        if curve:
            curves[run] = curve
    return curves

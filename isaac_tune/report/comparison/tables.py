"""A comparison as text, Markdown or CSV."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from isaac_tune.report.comparison.rows import Estimate, Row, Table
from isaac_tune.report.export.tables import csv_text
from isaac_tune.report.status import aligned
from isaac_tune.text import duration, number, printable

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$]")


def caption(table: Table) -> str:
    better = "lower" if table.mode == "min" else "higher"
    return (
        f"{table.objective}; {better} is better. Means over n runs, with 95% intervals by Student's t. That of a "
        "difference is by Welch's method, and allows for one more seed of the weaker side that learns nothing."
    )


def cells(table: Table) -> list[list[str]]:
    """The titles, and then each row. A column that would be empty is left out."""
    titles = ["task", "configuration", "n", "mean", "95% interval", "difference", "95% interval", *table.shown]
    lines = [[*titles, "training time", "notes"], *(_cells(row, table.shown) for row in table.rows)]
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    return [[printable(cell).replace("\n", " ") for cell in line] for line in zip(*columns, strict=True)]


def _cells(row: Row, shown: list[str]) -> list[str]:
    if row.estimate is None or row.training_seconds is None:
        return [row.task or "", row.name, "0", *[""] * (5 + len(shown)), "; ".join(row.notes)]
    difference = _figures(row.difference, sign="+") if row.difference else ("baseline", "")
    metrics = [number(row.metrics.get(name)) for name in shown]
    scores = [str(len(row.runs)), *_figures(row.estimate, sign=""), *difference]
    return [row.task or "", row.name, *scores, *metrics, duration(row.training_seconds), "; ".join(row.notes)]


def _figures(estimate: Estimate, sign: str) -> tuple[str, str]:
    """With as many digits as its interval supports."""
    form = f"{sign}.4g"
    if estimate.interval is None:
        return format(estimate.value, form), ""
    low, high = estimate.interval
    margin = min(estimate.value - low, high - estimate.value)
    if 1e-6 < margin < 1e12:
        form = f"{sign}.{max(0, 1 - math.floor(math.log10(margin)))}f"
    return format(estimate.value, form), f"[{low:{form}}, {high:{form}}]"


def as_text(table: Table) -> str:
    return "\n".join([*aligned(cells(table)), "", printable(caption(table)), ""])


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return text if re.fullmatch(r"\[[-+.,\de ]*\]", text) else _MARKDOWN_SIGNS.sub(r"\\\g<0>", text)

    titles, *rows = [list(map(escaped, line)) for line in cells(table)]
    lines = [f"| {' | '.join(line)} |" for line in (titles, ["---"] * len(titles), *rows)]
    return "\n".join([*lines, "", escaped(printable(caption(table))), ""])


def as_csv(table: Table) -> str:
    lines: list[list[Any]] = [
        [
            *("configuration", "task", "n", "mean", "low", "high", "difference", "difference_low", "difference_high"),
            *("training_seconds", *(f"metric:{name}" for name in table.shown), "notes"),
        ]
    ]
    for row in table.rows:
        seconds = row.training_seconds and round(row.training_seconds, 3)
        figures = [*_with_ends(row.estimate), *_with_ends(row.difference), seconds]
        lines.append(
            [row.name, row.task, len(row.runs), *figures, *map(row.metrics.get, table.shown), "; ".join(row.notes)]
        )
    return csv_text(lines)


def _with_ends(estimate: Estimate | None) -> list[float | None]:
    if estimate is None:
        return [None, None, None]
    return [estimate.value, *(estimate.interval or (None, None))]


FORMATS: dict[str, Callable[[Table], str]] = {"text": as_text, "csv": as_csv, "markdown": as_markdown}

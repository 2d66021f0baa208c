"""A sweep's runs and curves as CSV."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from isaac_tune.history.scores import look_up
from isaac_tune.model import canonical
from isaac_tune.report.result import SweepResult
from isaac_tune.report.wording import exact_text, outcome_word
from isaac_tune.store.files import replacing
from isaac_tune.store.state import SweepState
from isaac_tune.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # the last four are their wide forms
_USAGE_COLUMNS = ("cpus", "memory", "gpu", "gpu_memory", "startup_seconds", "steps_per_second")


def write_runs(path: Path, result: SweepResult) -> None:
    _write(path, _run_rows(result))


def write_curves(path: Path, state: SweepState) -> None:
    points = (
        (run.id, step, value if math.isfinite(value) else None)
        for run in state.runs.values()
        for step, value in zip(run.curve.steps, run.curve.values, strict=True)
    )
    _write(path, [("run", "step", "value"), *points])


def _run_rows(result: SweepResult) -> Iterator[list[Any]]:
    keys = list(dict.fromkeys(key for run in result.runs for key in run.params))
    best = canonical(result.best.params) if result.best else None
    yield [
        *("run", "role", "outcome", "score", "is_best", "seed"),
        *(f"param:{key}" for key in keys),  # the prefix also keeps `--flag` from being a formula
        *("last_step", "started", "seconds", "exit_code", "reason", "node", *_USAGE_COLUMNS, "dir", "checkpoint"),
        *("task", "training_seconds", "closest", "breaks_require", *(f"metric:{name}" for name in result.shown)),
    ]
    for run in result.runs:
        started = datetime.fromtimestamp(run.started, timezone.utc).isoformat(timespec="seconds")
        seconds = None if run.ended is None else round(max(0.0, run.ended - run.started), 3)
        yield [
            *(run.id, run.role, outcome_word(run.outcome), run.score, canonical(run.params) == best, run.seed),
            *("null" if run.params.get(key, "") is None else run.params.get(key) for key in keys),
            *(run.last_step, started, seconds, run.exit_code, run.reason, run.node),
            *(getattr(run.usage, name) if run.usage else None for name in _USAGE_COLUMNS),
            *(str(run.dir), run.checkpoint and str(run.checkpoint)),
            *(run.task, run.training_seconds, run.miss and run.miss.closest, run.breaks_require),
            *(look_up(run.metrics, name) for name in result.shown),
        ]


def _write(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as draft:
        draft.write_text(csv_text(rows), encoding="utf-8", newline="")


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    # Text is always quoted, so that a spreadsheet that splits at semicolons does not start a cell inside of it.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> str | float | None:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    text = printable(exact_text(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text

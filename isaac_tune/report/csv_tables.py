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
from isaac_tune.model import Params, Usage, canonical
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
    rows: list[tuple[Any, ...]] = [("run", "step", "value")]
    for run in state.runs.values():
        for step, value in zip(run.curve.steps, run.curve.values, strict=True):
            rows.append((run.id, step, value if math.isfinite(value) else None))
    _write(path, rows)


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    # Text is always quoted, so that a spreadsheet that splits at semicolons does not start a cell inside of it.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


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
        checkpoint = str(run.checkpoint) if run.checkpoint else None
        closest = run.miss.closest if run.miss else None
        yield [
            *(run.id, run.role, outcome_word(run.outcome), run.score, canonical(run.params) == best, run.seed),
            *(_param_cell(run.params, key) for key in keys),
            *(run.last_step, started, seconds, run.exit_code, run.reason, run.node),
            *_usage_cells(run.usage),
            *(str(run.dir), checkpoint, run.task, run.training_seconds, closest, run.breaks_require),
            *(look_up(run.metrics, name) for name in result.shown),
        ]


def _param_cell(params: Params, key: str) -> Any:
    """An empty cell means that the run lacks the key, so a value of None is written as `null`."""
    if key not in params:
        return None
    return "null" if params[key] is None else params[key]


def _usage_cells(usage: Usage | None) -> list[float | None]:
    if usage is None:
        return [None] * len(_USAGE_COLUMNS)
    return [getattr(usage, name) for name in _USAGE_COLUMNS]


def _write(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as draft:
        draft.write_text(csv_text(rows), encoding="utf-8", newline="")


def _cell(value: Any) -> str | float | None:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    text = printable(exact_text(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text

"""What `isaac-tune status` prints."""

from __future__ import annotations

import dataclasses
import json
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from isaac_tune.history.run_metrics import look_up
from isaac_tune.report.result import RunSummary, SweepResult
from isaac_tune.report.wording import closing_lines, headline, outcome_word, params_text, run_remark
from isaac_tune.text import duration, number, shorten

MOST_ROWS = 40


def status_json(result: SweepResult) -> str:
    return json.dumps(_json_ready(result), allow_nan=False)


def _json_ready(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)  # JSON has no infinity
    if isinstance(value, list):
        return [_json_ready(item) for item in value]
    if isinstance(value, dict):
        return {key: _json_ready(item) for key, item in value.items()}
    if isinstance(value, Path):
        return str(value)
    return _json_ready(vars(value)) if dataclasses.is_dataclass(value) else value


def status_text(result: SweepResult, all_runs: bool = False) -> str:
    runs = result.runs if all_runs else result.runs[-MOST_ROWS:]
    lines = [headline(result), *([result.reason] if result.reason else []), ""]
    if len(runs) < len(result.runs):
        lines.append(f"The last {len(runs)} runs; --all shows every one.")
    if runs:
        titles = ("run", "outcome", "score", *result.shown, "step", "time", "seed", "values")
        lines += [*aligned([titles, *(_row(run, result.shown) for run in runs)]), ""]
    return "\n".join([*lines, *closing_lines(result)])


def _row(run: RunSummary, shown: list[str]) -> tuple[str, ...]:
    ended = run.ended if run.outcome else time.time()
    return (
        run.id,
        outcome_word(run.outcome),
        number(run.score),
        *(number(look_up(run.metrics, name)) for name in shown),
        "-" if run.last_step is None else str(run.last_step),
        "-" if ended is None else duration(max(0.0, ended - run.started)),
        "-" if run.seed is None else str(run.seed),
        (f"{run.task}: " if run.task else "")
        + params_text(run.params)
        + (f"  [{shorten(remark, 100)}]" if (remark := run_remark(run)) else ""),
    )


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]

"""What `isaac-tune status` prints."""

from __future__ import annotations

import dataclasses
import json
import math
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from isaac_tune.history.scores import look_up
from isaac_tune.model import LiveFigures
from isaac_tune.report.result import RunSummary, SweepResult
from isaac_tune.report.result_text import closing_lines
from isaac_tune.report.wording import headline, live_cells, outcome_word, params_text, run_remark
from isaac_tune.text import aligned, duration, number, shorten

MOST_ROWS = 40
_LEAST_WIDTH_OF_VALUES = 40
_NARROW_INDENT = 6
_LONGEST_VALUE = 400
_LONGEST_REMARK = 100


def json_text(result: object) -> str:
    return json.dumps(_json_ready(result), allow_nan=False)


def status_text(result: SweepResult, all_runs: bool = False, width: int = 120) -> str:
    running = [run for run in result.runs if run.live]
    ended = [run for run in result.runs if not run.live]
    shown = ended if all_runs else ended[-MOST_ROWS:]
    lines = [headline(result), *([result.reason] if result.reason else []), ""]
    if len(shown) < len(ended):
        lines.append(f"The last {len(shown)} runs; --all shows every one.")
    if shown:
        titles = ("run", "outcome", "score", *result.shown, "step", "time", "seed")
        values = [_values_text(run, result.varied_keys) for run in shown]
        lines += _table(titles, [_ended_row(run, result.shown) for run in shown], values, width)
    if running:
        titles = ("run", "outcome", *live_cells(LiveFigures()), "step", "time", "seed")
        values = [_values_text(run, result.varied_keys) for run in running]
        lines += _table(titles, [_running_row(run) for run in running], values, width)
    return "\n".join([*lines, *closing_lines(result, width)])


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


def _ended_row(run: RunSummary, shown: list[str]) -> tuple[str, ...]:
    metrics = (number(look_up(run.metrics, name)) for name in shown)
    return run.id, outcome_word(run.outcome), number(run.score), *metrics, *_step_time_and_seed(run)


def _running_row(run: RunSummary) -> tuple[str, ...]:
    figures = live_cells(run.live or LiveFigures()).values()
    return run.id, outcome_word(run.outcome), *figures, *_step_time_and_seed(run)


def _step_time_and_seed(run: RunSummary) -> tuple[str, ...]:
    ended = run.ended if run.outcome else time.time()
    step = "-" if run.last_step is None else str(run.last_step)
    elapsed = "-" if ended is None else duration(max(0.0, ended - run.started))
    seed = "-" if run.seed is None else str(run.seed)
    return step, elapsed, seed


def _table(titles: Sequence[str], rows: list[tuple[str, ...]], values: list[str], width: int) -> list[str]:
    """A run's values follow its row, and go on in further lines where they do not fit."""
    head, *starts = aligned([(*titles, "values"), *((*row, "") for row in rows)])
    column = len(head) - len("values")
    is_narrow = width - column < _LEAST_WIDTH_OF_VALUES
    indent = " " * (_NARROW_INDENT if is_narrow else column)
    lines = [head.removesuffix("values").rstrip() if is_narrow else head]
    for start, text in zip(starts, values, strict=True):
        wrapped = textwrap.wrap(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
        lines += [start, *wrapped] if is_narrow else [start + wrapped[0][len(start) :], *wrapped[1:]]
    return [*lines, ""]


def _values_text(run: RunSummary, varied_keys: list[str]) -> str:
    text = params_text(run.params, varied_keys, longest_value=_LONGEST_VALUE)
    if run.task:
        text = f"{run.task}: {text}"
    if remark := run_remark(run):
        room = _LONGEST_REMARK + len("; ".join(run.breaches))  # a number that is cut off reads as another
        text += f"  [{shorten(remark, room)}]"
    return text

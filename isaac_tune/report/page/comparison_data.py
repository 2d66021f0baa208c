"""What the page's comparison and its trade-off chart draw, as JSON's types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from isaac_tune.history.history import History
from isaac_tune.history.ranking import ConfigScore, config_score_of
from isaac_tune.history.scores import TRAINING_TIME, mean_metrics, metrics_of
from isaac_tune.metrics.metric import TERM
from isaac_tune.metrics.objective import Guard
from isaac_tune.metrics.statistics import t_quantile
from isaac_tune.model import STORED_CURVE_POINTS, mean
from isaac_tune.report.bounds import bounds_of
from isaac_tune.report.compare import Row, Table, caption, cells
from isaac_tune.report.page.chart_data import key_label, label, rounded
from isaac_tune.report.page.templates import embedded_json
from isaac_tune.report.reranking import known_mode
from isaac_tune.report.result import SweepResult

MOST_BANDS = 8
LONGEST_NAME = 1000
_MOST_TRADE_OFF_VALUES = 60_000
_SIGNS = {"max": 1, "min": -1, None: 0}


def comparison_section(whole: Table) -> dict[str, Any]:
    table = replace(whole, rows=_compared_rows(whole))
    return {
        "cells": cells(table),
        "winners": [index for index, row in enumerate(table.rows) if row.is_winner],
        "caption": caption(table),
        "left_out": len(whole.rows) - len(table.rows),
        "data": embedded_json(_band_data(table)),
        "is_worth_showing": any(len(row.runs) > 1 for row in table.rows) or len(table.rows) > 2,
    }


def trade_off_data(history: History, result: SweepResult) -> dict[str, Any] | None:
    """A point for each configuration. A point's first value is the configuration's score."""
    scores = []
    for candidate in history.candidates.values():
        if score := config_score_of(history, candidate):
            scores.append(score)
    if len(scores) < 2:
        return None
    names = _metrics_to_offer(history, result, scores)
    drawable = [guard for guard in history.scores.guards if guard.has_fixed_limits]
    formulas = [guard for guard in drawable if guard.measured not in guard.names]
    points = []
    for score in scores:
        means = mean_metrics(score.runs, names)
        values = [None if score.misses else score.score]
        values += [_measured(history, guard, score) for guard in formulas]
        values += map(means.get, names)
        run_ids = [run.id for run in score.candidate.runs]
        points.append({"run": score.best_run.id, "runs": run_ids, "values": [rounded(value, 6) for value in values]})
    axes = [{"name": "score", "sign": history.scores.sign}]
    for guard in formulas:
        axes.append({"name": key_label(guard.measured, 60), "sign": _sign_of_formula(history, guard, scores)})
    for name in names:
        axes.append({"name": key_label(name, 60), "sign": _SIGNS[known_mode(history, name)]})
    return {"axes": axes, "points": points}


def _metrics_to_offer(history: History, result: SweepResult, scores: list[ConfigScore]) -> list[str]:
    """What the user bounds comes first, since the chart opens with the first."""
    required = [name for guard in history.sweep.guards for name in guard.names]
    named = sorted(result.shown, key=lambda name: (name not in required, not name.startswith(TERM)))
    bounded = [name for guard in history.scores.guards for name in guard.names]
    needed = list(dict.fromkeys([*named, *bounded, TRAINING_TIME]))
    logged = [name for score in scores[-20:] for name in metrics_of(score.best_run)]
    most = max(len(needed), _MOST_TRADE_OFF_VALUES // len(scores))
    return list(dict.fromkeys([*needed, *logged]))[:most]


def _measured(history: History, guard: Guard, score: ConfigScore) -> float | None:
    bounds = bounds_of(history, guard, score.candidate.runs)
    return bounds[0].value if bounds else None


def _sign_of_formula(history: History, guard: Guard, scores: list[ConfigScore]) -> int:
    sides = {bound.is_upper for score in scores for bound in bounds_of(history, guard, score.candidate.runs)}
    if len(sides) != 1:
        return _SIGNS[None]
    return _SIGNS["min" if sides.pop() else "max"]


def _compared_rows(table: Table) -> list[Row]:
    """The featured rows and the rows with several seeds: for each task, as many as a figure can tell apart."""
    sign = 1 if table.mode == "min" else -1
    kept = []
    for task in dict.fromkeys(row.task for row in table.rows):
        rows = [row for row in table.rows if row.task == task]
        rows = [row for row in rows if _is_worth_comparing(row)]
        scored = [row for row in rows if row.runs]
        scored.sort(key=lambda row: (not row.is_winner, not row.is_featured, sign * mean(row.scores)))
        chosen = scored[:MOST_BANDS]
        for row in rows:
            if not row.runs or any(row is each for each in chosen):
                kept.append(row)
    return kept


def _is_worth_comparing(row: Row) -> bool:
    return row.is_featured or len(row.runs) > 1


def _band_data(table: Table) -> dict[str, Any]:
    rows = [_bands_of(row) for row in table.rows if row.runs]
    return {"metric": key_label(table.curve_metric or "metric", 60), "rows": rows}


def _bands_of(row: Row) -> dict[str, Any]:
    by_step = band_of([(run.curve.steps, run.curve.values) for run in row.runs])
    by_second = band_of([(run.curve.seconds, run.curve.values) for run in row.runs])
    return {
        "name": label(row.name, LONGEST_NAME),
        "isWinner": row.is_winner,
        "isIneligible": row.breaks_require,
        "task": label(row.task or "", 60),
        "n": len(row.runs),
        "steps": by_step,
        "seconds": by_second,
    }


@dataclass(frozen=True)
class _Band:
    x: list[float]
    mean: list[float]
    margin: list[float]
    """Zero for a single run."""


def band_of(curves: Sequence[tuple[Any, Any]]) -> dict[str, list[float | None]] | None:
    band = _mean_band(curves) if curves else None
    if band is None:
        return None
    return {name: [rounded(value, 6) for value in values] for name, values in vars(band).items()}


def _mean_band(curves: Sequence[tuple[Sequence[float], Sequence[float]]]) -> _Band | None:
    """Each curve is (x, values). The band covers only the x that all share, or the mean would jump at a curve's end."""
    finite = []
    for x, values in curves:
        is_known = np.isfinite(values)
        if len(x) != len(values) or not is_known.any():
            return None
        finite.append((np.asarray(x)[is_known], np.asarray(values)[is_known]))
    first, last = max(x[0] for x, _ in finite), min(x[-1] for x, _ in finite)
    if first > last:
        return None
    grid = np.linspace(first, last, min(STORED_CURVE_POINTS, max(len(x) for x, _ in finite)))
    table = np.array([np.interp(grid, x, values) for x, values in finite])
    margin = np.zeros(len(grid))
    with np.errstate(over="ignore", invalid="ignore"):  # a run that blew up leaves a gap
        if len(table) > 1:
            margin = t_quantile(len(table) - 1) * table.std(axis=0, ddof=1) / np.sqrt(len(table))
        return _Band(grid.tolist(), table.mean(axis=0).tolist(), margin.tolist())

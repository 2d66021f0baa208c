"""What the page's script draws, as JSON's types. Its size is bounded for each run, and for all curves together."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from typing import Any

from isaac_tune.history.history import history_of
from isaac_tune.history.scores import look_up
from isaac_tune.model import STORED_CURVE_POINTS, Curve, Usage, canonical
from isaac_tune.report.optuna_study import Importance
from isaac_tune.report.parameters import Parameter
from isaac_tune.report.result import Best, RunSummary, SweepResult
from isaac_tune.report.wording import exact_text, outcome_word, run_remark
from isaac_tune.space.dimensions import Choice
from isaac_tune.store.state import SweepState
from isaac_tune.text import duration, printable, shorten, shorten_front

_POINTS_OF_ALL_CURVES = 120_000
_FEWEST_CURVE_POINTS = 8
_OUTPUT_OF_ALL_RUNS = 1_200_000
"""In characters."""


class ChartData:
    def __init__(self, state: SweepState, result: SweepResult, parameters: list[Parameter]) -> None:
        self._state = state
        self._result = result
        self._parameters = parameters
        self._history = history_of(state)
        # A power of two, or each new run would change the data of all the others.
        size = 2 ** math.ceil(math.log2(max(1, len(result.runs))))
        self._points = min(STORED_CURVE_POINTS, max(_FEWEST_CURVE_POINTS, _POINTS_OF_ALL_CURVES // size))
        self._output_size = _OUTPUT_OF_ALL_RUNS // size
        self._origin = min((state.runs[run.id].launched for run in result.runs), default=0.0)
        self._slots, self._slot_names = _assign_slots(result.runs)
        self._best = canonical(result.best.params) if result.best else None
        self._best_tuned = canonical(result.tuned.params) if result.tuned else None

    def overview(self, importance: Importance) -> dict[str, Any]:
        result = self._result
        names = {parameter.key: parameter.name for parameter in self._parameters}
        parameters = [_axis(each) | {"isConditional": each.is_conditional} for each in self._parameters]
        return {
            "metric": key_label(self._curve_metric(), 60),
            "shown": [key_label(name, 60) for name in result.shown],
            "sign": self._history.objective.score_sign,
            "tuned": _standing(result.tuned),
            "defaults": _standing(result.defaults),
            "parameters": parameters,
            "importance": [[key_label(names[key], 60), weight] for key, weight in importance.importances.items()],
            "slots": self._slot_names,
        }

    def run(self, summary: RunSummary) -> dict[str, Any]:
        run = self._state.runs[summary.id]
        task = summary.task or ""
        last_lines = run.latest.last_lines if run.latest else ()
        return {
            "id": run.id,
            "role": summary.role,
            "outcome": outcome_word(run.outcome),
            "reason": label(run_remark(summary), 400),
            "seed": summary.seed,
            "score": rounded(run.score, 8),
            "mayWin": self._history.winning_score(run) is not None,
            "breaches": [label(text, 200) for text in summary.breaches],
            "task": label(task, 60),
            "metrics": [rounded(look_up(summary.metrics, name), 6) for name in self._result.shown],
            "isBest": run.plan.candidate == self._best,
            "isBestTuned": run.plan.candidate == self._best_tuned,
            "isDefaults": not run.plan.params,
            "values": [_value(parameter, run.plan.params) for parameter in self._parameters],
            "lastStep": summary.last_step,
            "start": round(summary.started - self._origin, 2),
            "seconds": round(_end_of(summary) - summary.started, 2),
            "slot": self._slots[run.id],
            "usage": _usage_text(summary.usage),
            "lastLines": printable("\n".join(last_lines))[-self._output_size :],
            **_curve(run.curve.condensed(self._points)),
        }

    def _curve_metric(self) -> str:
        for run in self._history.launched:
            if run.latest and run.latest.metric:
                return run.latest.metric
        return self._result.metric or "score"


def rounded(value: float | None, digits: int) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    return float(f"{value:.{digits}g}")


def label(text: str, width: int) -> str:
    return shorten(printable(text), width)


def key_label(key: str, width: int) -> str:
    return shorten_front(printable(key), width)


def _end_of(run: RunSummary) -> float:
    """A run that was lost with its driver has no known end, and is drawn with no length."""
    if run.outcome is None:
        return max(run.started, time.time())
    return max(run.started, run.ended or run.started)


def _assign_slots(runs: list[RunSummary]) -> tuple[dict[str, int], list[str]]:
    """Slots have no names in the journal, so each run takes the first free slot of its node."""
    free_at: dict[str, list[float]] = defaultdict(list)
    places = {}
    for run in sorted(runs, key=lambda run: run.started):
        lanes = free_at[run.node or ""]
        lane = next((index for index, free in enumerate(lanes) if free <= run.started), len(lanes))
        lanes[lane : lane + 1] = [_end_of(run)]
        places[run.id] = (run.node or "", lane)
    rows = {place: row for row, place in enumerate(sorted(set(places.values())))}
    names = []
    for node, lane in rows:
        prefix = label(node, 24) if len(free_at) > 1 else "slot"
        names.append(f"{prefix} {lane + 1}")
    return {run_id: rows[place] for run_id, place in places.items()}, names


def _axis(parameter: Parameter) -> dict[str, Any]:
    dimension = parameter.dimension
    names = {"key": key_label(parameter.key, 200), "name": key_label(parameter.name, 60)}
    if isinstance(dimension, Choice):
        return names | {"choices": [label(exact_text(value), 120) for value in dimension.values]}
    return names | {"low": dimension.low, "high": dimension.high, "log": dimension.log}


def _value(parameter: Parameter, params: dict[str, Any]) -> float | None:
    """The number itself, or the index of the choice."""
    if parameter.key not in params:
        return None
    value, dimension = params[parameter.key], parameter.dimension
    return dimension.index(value) if isinstance(dimension, Choice) else value


def _curve(curve: Curve) -> dict[str, list[float | None]]:
    return {
        "steps": [_rounded_step(step) for step in curve.steps],
        "curve": [rounded(value, 5) for value in curve.values],
    }


def _rounded_step(step: float) -> float | None:
    return int(step) if step == int(step) else rounded(step, 6)


def _standing(best: Best | None) -> dict[str, Any] | None:
    if best is None or not math.isfinite(best.score):
        return None
    return {"score": best.score, "scores": best.scores}


def _usage_text(usage: Usage | None) -> str:
    if usage is None:
        return ""
    parts = []
    if usage.cpus is not None:
        parts.append(f"{usage.cpus:.1f} CPUs")
    if usage.memory:
        parts.append(f"{usage.memory / 2**30:.2f} GiB")
    if usage.gpu is not None:
        parts.append(f"GPU {usage.gpu:.0%} busy")
    if usage.gpu_memory:
        parts.append(f"{usage.gpu_memory / 2**30:.1f} GiB on the GPU")
    if usage.startup_seconds:
        parts.append(f"{duration(usage.startup_seconds)} to start")
    if usage.steps_per_second:
        parts.append(f"{usage.steps_per_second:,.1f} steps/s")
    return ", ".join(parts)

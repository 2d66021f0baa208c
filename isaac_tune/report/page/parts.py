"""A report as parts that can be replaced one by one: the words of each section, and the data that its script draws."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from isaac_tune.history.history import history_of
from isaac_tune.model import Cause, Outcome
from isaac_tune.report.compare import comparison_table
from isaac_tune.report.edges import promising_ranges
from isaac_tune.report.hunches import waiting_hunches
from isaac_tune.report.optuna_study import importance_of
from isaac_tune.report.page.bounds_data import bound_summaries, limit_lines
from isaac_tune.report.page.chart_data import ChartData
from isaac_tune.report.page.comparison_data import comparison_section, trade_off_data
from isaac_tune.report.page.templates import render
from isaac_tune.report.page.terms_data import term_curves, video_source, videos_of
from isaac_tune.report.parameters import parameters_of
from isaac_tune.report.result import SweepResult, summarise, summary_of
from isaac_tune.report.result_text import longer_run_lines, no_winner_text, verdict_lines
from isaac_tune.report.terms_text import bound_lines, cost_lines, term_rows
from isaac_tune.report.wording import live_cells, outcome_counts, params_text, time_left_text
from isaac_tune.run.blame import failure_cause, raised_at
from isaac_tune.store.state import SweepState
from isaac_tune.store.stored_sweep import StoredSweep
from isaac_tune.text import shell_line, shorten

_MOVING_SECTIONS = ("summary", "in_flight")
_SETTLED_SECTIONS = (
    *("diagnosis", "verdict", "bounds", "videos", "terms", "comparison", "longer_runs", "findings", "learning"),
    *("progress", "trade_off", "parameters", "importance", "timeline", "runs", "failures"),
)
SECTIONS = (*_MOVING_SECTIONS, *_SETTLED_SECTIONS)
_LEAST_IMPORTANCE_TO_WIDEN = 0.05
_HEADINGS = {
    "gain": "Tuning beat the defaults",
    "within_noise": "No clear gain over the defaults",
    "too_few_seeds": "Ahead of the defaults, but not proven",
    "defaults_won": "The defaults won",
    "defaults_ineligible": "The defaults scored better, but break a bound",
}
_MOST_LINES = 20
_LONGEST_LINE = 400


class PageParts:
    """The constructor looks at every run. `moving` then looks only at the runs that were in flight."""

    def __init__(self, stored: StoredSweep, written: str | None = None) -> None:
        """`written` is the time, for a page that is not live."""
        self._stored = stored
        self._written = written
        self._result = result = summarise(stored)
        self._outcomes = outcome_counts(run.outcome for run in result.runs)
        self._in_flight = [run.id for run in result.runs if run.outcome is None]
        self._parameters = [parameter for parameter in parameters_of(stored.state) if not parameter.is_constant]
        self._importance = importance_of(history_of(stored.state), self._parameters)
        self._charts = ChartData(stored.state, result, self._parameters)
        self.videos = videos_of(stored, result)

    def all(self) -> dict[str, Any]:
        trade_off = trade_off_data(history_of(self._stored.state), self._result)
        words = self._words() | {"has_trade_off": trade_off is not None}
        terms = term_curves(self._stored.state, self._result)
        drawn = {"tradeOff": trade_off, "terms": terms, "limits": limit_lines(history_of(self._stored.state))}
        return {
            "overview": self._charts.overview(self._importance) | drawn,
            **{f"run/{run.id}": self._charts.run(run) for run in self._result.runs},
            **_sections(_SETTLED_SECTIONS, words),
            **self.moving(self._stored),
        }

    def moving(self, later: StoredSweep) -> dict[str, Any]:
        """The parts that change while runs train."""
        runs = later.state.runs
        in_flight = [
            {
                "id": run_id,
                "progress": figures.progress,
                "cells": live_cells(figures),
                "values_text": params_text(runs[run_id].plan.params, self._result.varied_keys),
            }
            for run_id, figures in later.figures.items()
        ]
        words = {
            "result": self._result,
            "outcomes": self._outcomes,
            "written": self._written,
            "seconds": later.seconds,
            "time_left": time_left_text(later.seconds_left),
            "in_flight": in_flight,
            "hunches": waiting_hunches(later),
        }
        summaries = [summary_of(later, runs[run_id]) for run_id in self._in_flight if run_id in runs]
        return {f"run/{run.id}": self._charts.run(run) for run in summaries} | _sections(_MOVING_SECTIONS, words)

    def _words(self) -> dict[str, Any]:
        state, result = self._stored.state, self._result
        history = history_of(state)
        command = shell_line(result.best.command) if result.best else ""
        longer_runs = longer_run_lines(result) if result.longer_runs else []
        is_live = self._written is None
        return {
            "result": result,
            "bound_lines": [*bound_lines(result), *cost_lines(result)],
            "bounds": bound_summaries(history, result),
            "term_rows": term_rows(result),
            "videos": [(title, video, video_source(video, is_live)) for title, video in self.videos.items()],
            "compute": state.compute,
            "heading": _heading(result),
            "verdict_lines": verdict_lines(result),
            "command": command,
            "project_dir": state.project_dir,
            "parameters": self._parameters,
            "defaults": _dumped_defaults(state),
            "edges": self._edges(),
            "wider_ranges": self._wider_ranges(),
            "importance": self._importance,
            "failures": _failure_groups(state),
            "comparison": self._comparison(),
            "is_lower_better": history.scores.sign < 0,
            "longer_runs": longer_runs,
        }

    def _comparison(self) -> dict[str, Any] | None:
        history = history_of(self._stored.state)
        if not history.scores.scored(history.ended):
            return None
        section = comparison_section(comparison_table([self._stored]))
        return section if section["is_worth_showing"] else None

    def _edges(self) -> dict[str, str]:
        """By key, the edge of its range at which the best tuned value lies."""
        tuned = self._result.tuned.params if self._result.tuned else {}
        edges = {}
        for parameter in self._parameters:
            if edge := parameter.edge(tuned.get(parameter.key)):
                edges[parameter.key] = edge
        return edges

    def _wider_ranges(self) -> list[str]:
        """The advice that `status` gives, except for parameters that the page's own chart calls unimportant."""
        state, result = self._stored.state, self._result
        if not (result.best and result.suggestions):
            return result.suggestions
        advice = promising_ranges(history_of(state), state.sweep.space, result.best.params)
        importances = self._importance.importances
        return [text for key, text in advice.items() if importances.get(key, 1.0) >= _LEAST_IMPORTANCE_TO_WIDEN]


def _sections(names: tuple[str, ...], words: dict[str, Any]) -> dict[str, str]:
    return {f"section/{name}": render(f"sections/{name}.html", **words).strip() for name in names}


def _dumped_defaults(state: SweepState) -> Mapping[str, Any]:
    for run in state.runs.values():
        if run.dumped and not run.plan.params:
            return run.dumped
    return {}


def _heading(result: SweepResult) -> str:
    is_running = result.state == "running"
    if result.best is None:
        return no_winner_text(result).rstrip(".").replace("`require`", "the bounds") + (" yet" if is_running else "")
    if math.isinf(result.best.score):
        return "No configuration reached the target" + (" yet" if is_running else "")
    heading = _HEADINGS.get(result.verdict or "", "The best configuration")
    if result.tunes_rewards and result.defaults and result.defaults.breaks_require:
        heading = "The goal is met on fresh seeds" if result.best.confirmed else "The goal is met, but not confirmed"
    return f"{heading} so far" if is_running else heading


@dataclass(frozen=True)
class _FailureGroup:
    """`reason` and `last_lines` are those of the group's last run."""

    outcome: Outcome
    reason: str
    last_lines: list[str]
    run_ids: list[str]


def _failure_groups(state: SweepState) -> list[_FailureGroup]:
    """Runs that failed alike, the largest group first."""
    eligible, alike = history_of(state).scores.eligible, defaultdict(list)
    for run in state.runs.values():
        result = run.result
        if result is None or run.id in eligible:
            continue
        if result.outcome is Outcome.STOPPED or result.cause is Cause.SWEEP:
            continue
        alike[result.outcome, failure_cause(result)].append((run.id, result))
    groups = []
    for members in sorted(alike.values(), key=len, reverse=True):
        last = members[-1][1]
        lines = [shorten(line, _LONGEST_LINE) for line in last.last_lines[-_MOST_LINES:]]
        reason = shorten(last.reason or "", _LONGEST_LINE)
        if place := raised_at(last):
            reason += f" ({place.file}:{place.line})"
        groups.append(_FailureGroup(last.outcome, reason, lines, [run_id for run_id, _ in members]))
    return groups

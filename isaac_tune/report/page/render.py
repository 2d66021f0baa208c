"""The page: its words are rendered here, and its charts and table by its script."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from isaac_tune.history.history import history_of
from isaac_tune.report.arguments import shell_line
from isaac_tune.report.comparison.rows import Table, comparison_table
from isaac_tune.report.comparison.tables import caption, cells
from isaac_tune.report.importance import importance_of
from isaac_tune.report.output import replacing
from isaac_tune.report.page.chart_data import chart_data
from isaac_tune.report.page.comparison_data import band_data, compared_rows, trade_off_data
from isaac_tune.report.page.failures import failure_groups
from isaac_tune.report.parameters import Parameter, parameters_of
from isaac_tune.report.result import SweepResult, summarise
from isaac_tune.report.wording import (
    exact_text,
    longer_run_lines,
    no_winner_text,
    outcome_counts,
    seeds_text,
    verdict_lines,
)
from isaac_tune.store.snapshot import Snapshot
from isaac_tune.text import count, duration, number, printable

_HEADINGS = {
    "gain": "Tuning beat the defaults",
    "within_noise": "No clear gain over the defaults",
    "too_few_seeds": "Ahead of the defaults, but not proven",
    "defaults_won": "The defaults won",
    "defaults_ineligible": "The defaults scored better, but break a bound",
}
_SCRIPTS = ("plots.js", "common.js", "charts.js", "trade_off.js", "bands.js", "table.js", "main.js")
_COMPARISON_SCRIPTS = ("plots.js", "bands.js", "comparison.js")


def write_page(path: Path, snapshot: Snapshot) -> None:
    page = render_page(snapshot)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def write_comparison_page(path: Path, snapshots: Sequence[Snapshot]) -> None:
    table = comparison_table(snapshots)
    page = (
        _environment()
        .get_template("comparison.html")
        .render(
            folders=[snapshot.folder.root for snapshot in snapshots],
            comparison=_comparison(table),
            **_assets(_COMPARISON_SCRIPTS),
        )
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def render_page(snapshot: Snapshot) -> str:
    state, result, now = snapshot.state, summarise(snapshot), time.time()
    parameters = [parameter for parameter in parameters_of(state) if not parameter.is_constant]
    importance = importance_of(history_of(state), parameters)
    history = history_of(state)
    has_scores = any(history.utility(run) is not None for run in history.ended)
    comparison = _comparison(comparison_table([snapshot])) if has_scores else None
    trade_off = trade_off_data(history, result)
    return (
        _environment()
        .get_template("page.html")
        .render(
            result=result,
            written=time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(now)),
            outcomes=outcome_counts(run.outcome for run in result.runs),
            compute=state.compute,
            heading=_heading(result),
            verdict_lines=verdict_lines(result),
            command=shell_line(result.best.command) if result.best else "",
            project_dir=state.project_dir,
            parameters=parameters,
            defaults=next((run.dumped for run in state.runs.values() if run.dumped and not run.plan.params), {}),
            edges=_edges(result, parameters),
            importance=importance,
            failures=failure_groups(state),
            comparison=comparison if comparison and comparison["is_worth_showing"] else None,
            has_trade_off=trade_off is not None,
            is_lower_better=history.sign < 0,
            longer_runs=longer_run_lines(result) if result.longer_runs else [],
            data=_embedded_json(chart_data(state, result, parameters, importance, now) | {"tradeOff": trade_off}),
            **_assets(_SCRIPTS),
        )
    )


def _comparison(whole: Table) -> dict[str, Any]:
    table = replace(whole, rows=compared_rows(whole))
    return {
        "cells": cells(table),
        "caption": caption(table),
        "left_out": len(whole.rows) - len(table.rows),
        "data": _embedded_json(band_data(table)),
        "is_worth_showing": any(len(row.runs) > 1 for row in table.rows) or len(table.rows) > 2,
    }


def _assets(scripts: Sequence[str]) -> dict[str, Any]:
    return {
        "styles": _asset(__package__, "assets", "page.css"),
        "plotly": _asset("plotly", "package_data", "plotly.min.js"),
        "scripts": [_asset(__package__, "assets", name) for name in scripts],
    }


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters.update(counted=count, duration=duration, number=number, exact=exact_text, seeds=seeds_text)
    return environment


def _heading(result: SweepResult) -> str:
    is_running = result.state == "running"
    if result.best is None:
        return no_winner_text(result).rstrip(".").replace("`require`", "the bounds") + (" yet" if is_running else "")
    if math.isinf(result.best.score):
        return "No configuration reached the target" + (" yet" if is_running else "")
    heading = _HEADINGS.get(result.verdict or "", "The best configuration")
    return f"{heading} so far" if is_running else heading


def _edges(result: SweepResult, parameters: list[Parameter]) -> dict[str, str]:
    params = result.tuned.params if result.tuned else {}
    return {each.key: edge for each in parameters if (edge := each.edge(params.get(each.key)))}


def _embedded_json(content: Any) -> Markup:
    """With no `<`, nothing in it can end its script element."""
    return Markup(json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))


def _asset(package: str, folder: str, name: str) -> Markup:
    return Markup((files(package) / folder / name).read_text(encoding="utf-8"))

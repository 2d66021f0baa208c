"""Runs and their values in words, for the terminal, batch logs and the page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from isaac_tune.model import LiveFigures, Outcome, Params
from isaac_tune.report.result import RunSummary, SweepResult
from isaac_tune.text import count, duration, number, short_names, shorten, value_text


def exact_text(value: Any) -> str:
    return repr(value) if isinstance(value, float) else value_text(value)


def params_text(params: Params, among: Iterable[str], longest_value: int = 40) -> str:
    """`among` are all the keys that the sweep varies, so that a key has one name, whichever others a run has."""
    names = short_names(params, among)
    pairs = (f"{names[key]}={shorten(value_text(value), longest_value)}" for key, value in params.items())
    return " ".join(pairs).replace("\n", "\\n") or "(the defaults)"


def outcome_word(outcome: Outcome | None) -> str:
    return str(outcome or "running")


def run_remark(run: RunSummary) -> str:
    remarks = []
    if run.is_hunch:
        remarks.append("a hunch")
    if run.is_outside:
        remarks.append("outside of the space")
    if run.breaks_require:
        remarks.append(f"ineligible: {'; '.join(run.breaches)}")
    if run.miss and run.outcome is Outcome.COMPLETED:
        remarks.append(f"missed its target, closest {number(run.miss.closest)}")
    if run.evaluation_error:
        remarks.append(f"its evaluation failed: {run.evaluation_error}")
    if run.continued:
        remarks.append(f"continued from run {run.continued.run} at step {run.continued.step:,}")
    if run.adopted_from:
        remarks.append(f"not trained again: it is {run.adopted_from}")
    if run.reason:
        remarks.append(run.reason)
    return "; ".join(remarks)


def outcome_counts(outcomes: Iterable[Outcome | None]) -> str:
    counts = Counter(outcomes)
    return ", ".join(f"{counts[kind]} {outcome_word(kind)}" for kind in (*Outcome, None) if counts[kind])


def headline(result: SweepResult) -> str:
    counts = outcome_counts(run.outcome for run in result.runs)
    runs = f"{count(len(result.runs), 'run')} in {duration(result.seconds)}"
    if counts:
        runs += f" ({counts})"
    state = "is running" if result.state == "running" else result.state
    return f"Sweep {result.name} {state}: {runs}.{time_left_text(result.seconds_left)}"


def time_left_text(seconds: float | None) -> str:
    return "" if seconds is None else f" About {duration(seconds)} left."


def live_cells(figures: LiveFigures) -> dict[str, str]:
    """The table cells of a running run, by column title."""
    progress = "-" if figures.progress is None else f"{figures.progress:.0%}"
    rank = "-" if figures.rank is None else f"{figures.rank} of {figures.out_of}"
    left = "-" if figures.seconds_left is None else duration(figures.seconds_left)
    return {"progress": progress, "latest": number(figures.latest), "rank": rank, "left": left}

"""What the page says of the bounds, and the limits that its charts draw."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from isaac_tune.history.history import Candidate, History
from isaac_tune.metrics.objective import Bound, Guard
from isaac_tune.model import canonical
from isaac_tune.report.bounds import bounds_of, breakers_of
from isaac_tune.report.page.chart_data import key_label, rounded
from isaac_tune.report.result import Best, SweepResult
from isaac_tune.text import number


@dataclass(frozen=True)
class Standing:
    """How one configuration stands to a bound."""

    title: str
    value: float
    is_met: bool


@dataclass(frozen=True)
class BoundSummary:
    source: str
    meaning: str | None
    """What it means to break it, for a bound of our own against an idle robot."""
    limits: list[str]
    standings: list[Standing]
    breakers: list[str]
    """The first run of each configuration that breaks it."""


def bound_summaries(history: History, result: SweepResult) -> list[BoundSummary]:
    summaries = []
    for guard in history.scores.guards:
        limits = list(map(_limit_text, _limits_of(history, guard)))
        breakers = [candidate.runs[0].id for candidate in breakers_of(history, guard)]
        summaries.append(
            BoundSummary(guard.source, guard.meaning, limits, _standings(history, result, guard), breakers)
        )
    return summaries


def limit_lines(history: History) -> list[dict[str, Any]]:
    """For any chart with an axis of that name."""
    lines = []
    for guard in history.scores.guards:
        for bound in _limits_of(history, guard):
            if (limit := rounded(bound.limit, 6)) is not None:
                name = key_label(guard.measured, 60)
                lines.append({"name": name, "limit": limit, "isUpper": bound.is_upper, "text": _limit_text(bound)})
    return lines


def _limits_of(history: History, guard: Guard) -> list[Bound]:
    """Empty until a run has a score, and where each configuration has a limit of its own."""
    if not guard.has_fixed_limits:
        return []
    for candidate in history.candidates.values():
        if bounds := bounds_of(history, guard, candidate.runs):
            return bounds
    return []


def _limit_text(bound: Bound) -> str:
    if bound.is_strict:
        words = "below" if bound.is_upper else "above"
    else:
        words = "at most" if bound.is_upper else "at least"
    return f"{words} {number(bound.limit)}"


def _standings(history: History, result: SweepResult, guard: Guard) -> list[Standing]:
    sides = {"Best tuned": result.tuned, "Closest": result.closest, "Defaults": result.defaults}
    if result.closest and not result.closest.params:
        del sides["Closest"]
    standings = []
    for title, side in sides.items():
        bounds = bounds_of(history, guard, _candidate_of(history, side).runs) if side else []
        if bounds:
            worst = max(bounds, key=lambda bound: bound.violation)
            standings.append(Standing(title, worst.value, is_met=not worst.violation))
    return standings


def _candidate_of(history: History, side: Best) -> Candidate:
    return history.candidates[canonical(side.params)]

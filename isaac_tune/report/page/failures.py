"""A sweep's failed runs, grouped by their cause."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from isaac_tune.history.history import history_of
from isaac_tune.model import Cause, Outcome
from isaac_tune.run.blame import failure_cause, raised_at
from isaac_tune.store.state import SweepState
from isaac_tune.text import shorten

_MOST_LINES = 20
_LONGEST_LINE = 400


@dataclass(frozen=True)
class FailureGroup:
    """`reason` and `last_lines` are those of its last run."""

    outcome: Outcome
    reason: str
    last_lines: list[str]
    run_ids: list[str]


def failure_groups(state: SweepState) -> list[FailureGroup]:
    """The largest first."""
    eligible, alike = history_of(state).eligible, defaultdict(list)
    for run in state.runs.values():
        result = run.result
        if (
            result
            and run.id not in eligible
            and result.outcome is not Outcome.STOPPED
            and result.cause is not Cause.SWEEP
        ):
            alike[result.outcome, failure_cause(result)].append((run.id, result))
    groups = []
    for members in sorted(alike.values(), key=len, reverse=True):
        last = members[-1][1]
        lines = [shorten(line, _LONGEST_LINE) for line in last.last_lines[-_MOST_LINES:]]
        reason = shorten(last.reason or "", _LONGEST_LINE)
        if place := raised_at(last):
            reason += f" ({place.file}:{place.line})"
        groups.append(FailureGroup(last.outcome, reason, lines, [run_id for run_id, _ in members]))
    return groups

"""How many more full runs a sweep can afford, under its limits of runs, compute and time."""

from __future__ import annotations

import math

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.durations import completed_run_seconds, full_runs_used
from isaac_tune.history.history import History
from isaac_tune.inputs.units import compute_limits
from isaac_tune.store.state import SweepState

_SLOWER_THAN_USUAL = 1.15
_LONGEST_KEPT_RUN = 2.0
_RECENT_RUNS = 20


class Budget:
    """Until a run has completed, its time is not known, and the limits of time hold nothing back."""

    def __init__(self, sweep: ResolvedSweep, state: SweepState, history: History, spent: float) -> None:
        run_seconds = max(1e-6, completed_run_seconds(history) or 0.0)
        extra_runs = len(state.hunch_runs) * history.repeats  # a hunch must not take the runs kept for confirmation
        max_runs = (sweep.run_budget or math.inf) + extra_runs
        max_compute, max_full_runs = compute_limits(sweep.compute_budget)
        max_compute += extra_runs * run_seconds
        max_full_runs += extra_runs
        max_time = sweep.time_budget or math.inf
        self._slots = state.slots
        longest = max((run.whole_seconds for run in history.completed[-_RECENT_RUNS:]), default=run_seconds)
        self._kept_run = min(max(1.0, longest / run_seconds), _LONGEST_KEPT_RUN)
        """The time to keep for a later run, in usual runs. The winner may be the slowest, as with more epochs."""

        self.total = min(max_runs, max_full_runs, max_compute / run_seconds, max_time * state.slots / run_seconds)
        """The whole budget, in full runs."""
        self.runs_left = max_runs - history.runs_used
        self.may_be_refunded = bool(sweep.compute_budget and history.running and self.runs_left > 0)
        """Whether a run in flight may yet cost less than was reserved for it."""

        used = state.compute if sweep.compute_budget else 0.0  # the sum costs time in a long sweep
        reserved = sum(max(run_seconds, spent - run.launched_at) for run in history.running)
        self._compute_left = (max_compute - used - reserved) / run_seconds + 1e-6
        if math.isfinite(max_full_runs):
            self.runs_left = min(self.runs_left, max_full_runs - full_runs_used(history) - len(history.running) + 1e-6)
        self._rounds_left = (max_time - spent) / run_seconds

    def room(self, keeping: int = 0) -> float:
        """The runs that can still start, if `keeping` more must follow once they have ended."""
        own_rounds = self._kept_run if keeping else 1.0
        spare_rounds = self._rounds_left - own_rounds - self._rounds_for(keeping)
        if spare_rounds < 0:
            by_time = 0.0
        else:
            by_time = 1 + spare_rounds * self._slots
        return min(self.runs_left - keeping, self._compute_left - keeping * self._kept_run, by_time)

    def can_wait(self, before: int) -> bool:
        """Whether `before` runs would still fit in the time if they started a little later."""
        return self._rounds_left > self._rounds_for(before)

    def _rounds_for(self, runs: int) -> float:
        return math.ceil(runs / self._slots) * max(_SLOWER_THAN_USUAL, self._kept_run)

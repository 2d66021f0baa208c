"""How many more full runs a sweep can afford, under its limits of runs, compute and time."""

from __future__ import annotations

import math
from statistics import median

from isaac_tune.config.sweep import Sweep, run_budget
from isaac_tune.history.history import RECENT, History
from isaac_tune.store.state import SweepState

_SLOWER_THAN_USUAL = 1.15


class Budget:
    """Until a run has completed, its time is not known, and the limits of time hold nothing back."""

    def __init__(self, sweep: Sweep, state: SweepState, history: History, now: float) -> None:
        times = [run.seconds for run in history.completed[-RECENT // 4 :]]
        self._usual = max(1e-6, median(times)) if times else 1e-6
        self._slots = state.slots
        runs, compute, time = (
            limit or math.inf for limit in (run_budget(sweep), sweep.compute_budget, sweep.time_budget)
        )
        self.total = min(runs, compute / self._usual, time * state.slots / self._usual)
        """The whole budget, in full runs."""
        self.runs_left = runs - history.runs_used
        used = state.compute if sweep.compute_budget else 0.0
        promised = sum(max(self._usual, now - run.launched) for run in history.running)
        self._compute_left = (compute - used - promised) / self._usual + 1e-6
        self._rounds_left = (time - state.seconds_at(now)) / self._usual
        self.may_be_refunded = bool(sweep.compute_budget and history.running and self.runs_left > 0)
        """Whether a run in flight may yet cost less than was set aside for it."""

    def room(self, keeping: int = 0) -> float:
        """The runs that can still start, if `keeping` more must follow once they have ended."""
        rounds = self._rounds_left - 1 - math.ceil(keeping / self._slots) * _SLOWER_THAN_USUAL
        by_time = 1 + rounds * self._slots if rounds >= 0 else 0
        return min(self.runs_left - keeping, self._compute_left - keeping, by_time)

    def can_wait(self, before: int) -> bool:
        """Whether `before` runs would still fit in the time if they started a little later."""
        return self._rounds_left > math.ceil(before / self._slots) * _SLOWER_THAN_USUAL

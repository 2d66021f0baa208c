"""The planner answers "which run next?" and "stop this run?" from the sweep's state alone."""

from __future__ import annotations

import math
from enum import Enum, auto
from statistics import median

from isaac_tune.config.sweep import Sweep, run_budget, trainer_of
from isaac_tune.model import Outcome, RunPlan
from isaac_tune.search.ledger import Ledger
from isaac_tune.search.seeds import Seeds
from isaac_tune.search.strategies import Grid, Tpe
from isaac_tune.store.state import Run, SweepState


class NoRun(Enum):
    NOT_YET = auto()
    """A run in flight may still call for another."""
    NO_MORE = auto()
    """Only an interruption could call for another."""


class Planner:
    def __init__(self, sweep: Sweep, seed: int) -> None:
        trainer = trainer_of(sweep)
        first_seed = seed % 1_000_000 if trainer.first_seed is None else trainer.first_seed
        seeds = Seeds(seed, first_seed if trainer.seed_key else None)
        self._budget = run_budget(sweep) or math.inf
        self._time_budget = sweep.time_budget or math.inf
        self._strategy = (Grid if sweep.strategy == "grid" else Tpe)(trainer.space, seeds, sweep.repeat_run_count)

    def next_run(self, state: SweepState, seconds: float) -> RunPlan | NoRun:
        """`seconds` is the time that the sweep has spent."""
        ledger = Ledger(state)
        if ledger.spent >= self._budget or seconds + _usual_seconds(ledger) >= self._time_budget:
            return NoRun.NO_MORE
        if ledger.owed:
            return ledger.owed[0]
        return self._strategy.next_run(ledger, self._budget - ledger.spent) or NoRun.NO_MORE

    def reason_to_stop(self, state: SweepState, run: Run) -> str | None:
        return None


def _usual_seconds(ledger: Ledger) -> float:
    """A run that cannot finish within the time budget is not worth starting."""
    return median([run.seconds for run in ledger.ended if run.outcome is Outcome.COMPLETED] or [0.0])

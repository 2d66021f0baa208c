"""The planner answers "which run next?" and "stop this run?" from the sweep's state alone."""

from __future__ import annotations

from isaac_tune.config.sweep import Sweep, trainer_of
from isaac_tune.history.history import history_of
from isaac_tune.model import NoRun, RunPlan
from isaac_tune.search.auto.pruner import PruneDecision
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.auto.strategy import Auto
from isaac_tune.search.budget import Budget
from isaac_tune.search.proposals import ProposalPending, Proposer
from isaac_tune.search.seeds import Seeds
from isaac_tune.search.strategies import Grid, Tpe
from isaac_tune.store.state import Run, SweepState


class Planner:
    def __init__(
        self, sweep: Sweep, seed: int, settings: AutoSettings | None = None, proposer: Proposer | None = None
    ) -> None:
        trainer = trainer_of(sweep)
        first_seed = seed % 1_000_000 if trainer.first_seed is None else trainer.first_seed
        seeds = Seeds(seed, first_seed if trainer.seed_key else None)
        self._sweep, proposer = sweep, proposer or Proposer()
        self._strategy: Auto | Grid | Tpe
        if sweep.strategy == "auto":
            self._strategy = Auto(sweep, seeds, settings or AutoSettings(), proposer)
        else:
            self._strategy = (Grid if sweep.strategy == "grid" else Tpe)(
                trainer.space, seeds, sweep.repeat_run_count, proposer
            )

    def next_run(self, state: SweepState, now: float) -> RunPlan | NoRun:
        """`now` is on the clock of the state's records."""
        history = history_of(state)
        budget = Budget(self._sweep, state, history, now)
        if budget.room() < 1:
            return NoRun.NOT_YET if budget.may_be_refunded else NoRun.NO_MORE
        try:
            return history.to_retry[0] if history.to_retry else self._strategy.next_run(history, budget)
        except ProposalPending:
            return NoRun.NOT_YET

    def judge(self, state: SweepState, run: Run) -> PruneDecision | None:
        """Whether a run in flight, which has just logged, should be stopped."""
        pruner = self._strategy.pruner if isinstance(self._strategy, Auto) and self._sweep.early_stopping else None
        return pruner.judge(history_of(state), run) if pruner and pruner.has_new_rung(run) else None

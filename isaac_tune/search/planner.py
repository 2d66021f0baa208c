"""The planner answers "which run next?" and "stop this run?" from the sweep's state alone."""

from __future__ import annotations

from isaac_tune.config.sweep import Sweep, trainer_of
from isaac_tune.history.history import ledger_of
from isaac_tune.model import NoRun, RunPlan
from isaac_tune.search.auto.pruner import Hopeless
from isaac_tune.search.auto.settings import Policy
from isaac_tune.search.auto.strategy import Auto
from isaac_tune.search.budget import Budget
from isaac_tune.search.proposals import ProposalPending, Proposer
from isaac_tune.search.seeds import Seeds
from isaac_tune.search.strategies import Grid, Tpe
from isaac_tune.store.state import Run, SweepState


class Planner:
    def __init__(self, sweep: Sweep, seed: int, policy: Policy | None = None, proposer: Proposer | None = None) -> None:
        trainer = trainer_of(sweep)
        first_seed = seed % 1_000_000 if trainer.first_seed is None else trainer.first_seed
        seeds = Seeds(seed, first_seed if trainer.seed_key else None)
        self._sweep, proposer = sweep, proposer or Proposer()
        self._strategy: Auto | Grid | Tpe
        if sweep.strategy == "auto":
            self._strategy = Auto(sweep, seeds, policy or Policy(), proposer)
        else:
            self._strategy = (Grid if sweep.strategy == "grid" else Tpe)(
                trainer.space, seeds, sweep.repeat_run_count, proposer
            )

    def next_run(self, state: SweepState, now: float) -> RunPlan | NoRun:
        """`now` is on the clock of the state's records."""
        ledger = ledger_of(state)
        budget = Budget(self._sweep, state, ledger, now)
        if budget.room() < 1:
            return NoRun.NOT_YET if budget.may_be_refunded else NoRun.NO_MORE
        try:
            return ledger.owed[0] if ledger.owed else self._strategy.next_run(ledger, budget)
        except ProposalPending:
            return NoRun.NOT_YET

    def judge(self, state: SweepState, run: Run) -> Hopeless | None:
        """Whether a run in flight, which has just logged, should be stopped."""
        stopping = self._strategy.stopping if isinstance(self._strategy, Auto) and self._sweep.early_stopping else None
        return stopping.judge(ledger_of(state), run) if stopping and stopping.has_new_mark(run) else None

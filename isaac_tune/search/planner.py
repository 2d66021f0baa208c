"""The planner answers "which run next?" and "stop this run?" from the sweep's state alone."""

from __future__ import annotations

from collections.abc import Sequence

from isaac_tune.config.limits import planned_runs, stops_early
from isaac_tune.config.sweep import Sweep, objective_of, trainer_of
from isaac_tune.history.durations import has_time_for_a_run, runs_for_hunches, seconds_left
from isaac_tune.history.history import Candidate, history_of
from isaac_tune.model import Guide, NoRun, RunPlan
from isaac_tune.search.auto.pruner import PruneDecision, Pruner
from isaac_tune.search.auto.rungs import Rungs
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.auto.strategy import Auto
from isaac_tune.search.budget import Budget
from isaac_tune.search.proposals import ProposalPending, Proposer
from isaac_tune.search.seeds import Seeds
from isaac_tune.search.speed_pruner import SpeedPruner
from isaac_tune.search.strategies import Grid, Listed, Random, Tpe
from isaac_tune.store.state import Run, SweepState

_PLAIN_STRATEGIES: dict[str, type[Grid | Random | Tpe]] = {"grid": Grid, "random": Random, "tpe": Tpe}


class Planner:
    def __init__(
        self,
        sweep: Sweep,
        seed: int,
        settings: AutoSettings | None = None,
        proposer: Proposer | None = None,
        guides: Sequence[Guide] = (),
        plans: Sequence[RunPlan] = (),
    ) -> None:
        """With `plans`, it runs those and no others."""
        trainer = trainer_of(sweep)
        first_seed = seed % 1_000_000 if trainer.first_seed is None else trainer.first_seed
        seeds = Seeds(seed, first_seed if trainer.seed_key else None, trainer.seeds)
        proposer = proposer or Proposer()
        self._sweep = sweep
        self._first_seed = seeds.for_search(0)
        self._strategy: Auto | Grid | Listed | Random | Tpe
        settings = settings or AutoSettings()
        self._runs_beside_space: int | None = None
        if plans:
            self._strategy, pruner = Listed(plans), None
        elif sweep.strategy == "auto":
            self._strategy = Auto(sweep, seeds, settings, proposer, guides)
            pruner = self._strategy.pruner
        else:
            self._strategy = _PLAIN_STRATEGIES[sweep.strategy](sweep, seeds, proposer, guides)
            pruner = Pruner(settings, Rungs(settings))
        self._pruner: Pruner | SpeedPruner | None = None
        if pruner and stops_early(sweep):
            self._pruner = SpeedPruner() if objective_of(sweep).is_speed else pruner

    def next_run(self, state: SweepState, spent: float) -> RunPlan | NoRun:
        """`spent` is the seconds that the sweep has spent."""
        history = history_of(state)
        budget = Budget(self._sweep, state, history, spent)
        if state.waiting_hunches and has_time_for_a_run(state, spent):
            return RunPlan(state.waiting_hunches[0], self._first_seed, task=next(iter(self._sweep.tasks), None))
        if budget.room() < 1:
            return NoRun.NOT_YET if budget.may_be_refunded else NoRun.NO_MORE
        if history.to_retry:
            return history.to_retry[0]
        try:
            return self._strategy.next_run(history, budget)
        except ProposalPending:
            return NoRun.NOT_YET

    def next_while_draining(self, state: SweepState, spent: float) -> RunPlan | NoRun:
        """Only a run that was begun."""
        history = history_of(state)
        has_room = Budget(self._sweep, state, history, spent).room() >= 1
        return history.to_retry[0] if history.to_retry and has_room else NoRun.NO_MORE

    def planned_runs(self, state: SweepState) -> float:
        if isinstance(self._strategy, Listed):
            return self._sweep.num_samples or 0
        if self._runs_beside_space is None:  # only earlier invocations launched any
            earlier = [each for each in history_of(state).candidates.values() if each.is_from_other_space]
            self._runs_beside_space = sum(len(each.runs) for each in earlier if not self._is_point_of_space(each))
        return planned_runs(self._sweep, self._runs_beside_space) + runs_for_hunches(state)

    def _is_point_of_space(self, candidate: Candidate) -> bool:
        space = trainer_of(self._sweep).space
        lacking = space.dimensions.keys() - candidate.params.keys()
        return not candidate.is_outside and lacking <= space.inactive_keys(candidate.params)

    def seconds_left(self, state: SweepState, spent: float) -> float | None:
        history = history_of(state)
        runs = max(0.0, self.planned_runs(state) - history.runs_used)
        if state.is_draining:
            runs = len(history.to_retry)
        full_runs = runs
        if self._pruner and isinstance(self._strategy, Auto):
            full_runs = self._strategy.full_runs_left(history, Budget(self._sweep, state, history, spent))
        return seconds_left(state, history, spent, runs, full_runs)

    def judge(self, state: SweepState, run: Run) -> PruneDecision | None:
        """Whether a run in flight, which has just logged, should be stopped."""
        return self._pruner.judge(history_of(state), run) if self._pruner else None

"""The plain strategies, which leave the number of seeds to the user."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.history import Candidate, History
from isaac_tune.model import Cause, NoRun, Params, Role, RunPlan
from isaac_tune.search.budget import Budget
from isaac_tune.search.interfaces import Sampler, Strategy
from isaac_tune.search.proposals import Proposer, Seeds, next_configuration


class Repeating(Strategy):
    """Every configuration runs on each seed and task. This is `grid`, `random` and `tpe`."""

    def __init__(
        self, sweep: ResolvedSweep, seeds: Seeds, sampler: Sampler, proposer: Proposer, guided_starts: list[Params]
    ) -> None:
        self._runs_defaults = sweep.has_relative_bounds
        defaults: list[Params] = [{}] if self._runs_defaults else []
        self._starting_points = defaults + sweep.starting_points + guided_starts
        self._sampler = sampler
        self._proposer = proposer
        self._has_repeats = sweep.repeat_run_count > 1 or bool(sweep.seeds or sweep.tasks)
        self._wanted: Counter[tuple[int | None, str | None]] = Counter()
        """Each configuration's runs, by seed and task."""
        for repeat in range(sweep.repeat_run_count):
            for task in sweep.tasks or [None]:
                self._wanted[seeds.for_search(repeat), task] += 1

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        repeat = self._next_repeat(history) if self._has_repeats else None
        if repeat:
            return repeat
        params = next_configuration(history, self._starting_points, self._sampler, self._proposer)
        if params is None:
            return NoRun.NO_MORE
        seed, task = next(iter(self._wanted))
        is_defaults = self._runs_defaults and not params
        return RunPlan(params, seed, Role.DEFAULTS if is_defaults else Role.SEARCH, task)

    def _next_repeat(self, history: History) -> RunPlan | None:
        """Several lack a run only after seeds or tasks were added to the sweep. The best then goes first."""
        lacking = [each for each in history.candidates.values() if self._lacks_a_run(each)]
        if not lacking:
            return None
        best = max(lacking, key=lambda each: max(history.scores.utilities(each.runs), default=-math.inf))
        seed, task = next(iter(self._wanted - best.launches))
        return RunPlan(best.params, seed, task=task)

    def _lacks_a_run(self, candidate: Candidate) -> bool:
        if candidate.is_outside or self._wanted <= candidate.launches:
            return False
        return all(run.cause is not Cause.PRUNER for run in candidate.runs)


class Listed(Strategy):
    """Runs that were decided beforehand."""

    def __init__(self, plans: Sequence[RunPlan]) -> None:
        self._plans = plans

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        plans_so_far = [run.plan for run in history.launched] + history.retries.given_up
        launched = {plan.key for plan in plans_so_far}
        return next((plan for plan in self._plans if plan.key not in launched), NoRun.NO_MORE)

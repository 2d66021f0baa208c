"""The order of `auto`'s phases: the defaults first, then search, race the leaders, and confirm the winner."""

from __future__ import annotations

import math

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.history import Candidate, History
from isaac_tune.history.ranking import choosing_runs, ranking, seed_noise
from isaac_tune.model import NoRun, Role, RunPlan, mean
from isaac_tune.search.auto.confirmation import Confirmation
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.budget import Budget
from isaac_tune.search.interfaces import Sampler, Strategy
from isaac_tune.search.proposals import Proposer, Seeds, first_unused, next_configuration
from isaac_tune.store.state import Run

CONTENDERS = 8
_RACE_Z = 1.5


class Auto(Strategy):
    def __init__(
        self, sweep: ResolvedSweep, seeds: Seeds, settings: AutoSettings, sampler: Sampler, proposer: Proposer
    ) -> None:
        self._seeds = seeds
        self._settings = settings
        self._sampler = sampler
        self._proposer = proposer
        self._starting_points = sweep.starting_points
        self._runs_defaults = sweep.run_defaults and sweep.has_defaults
        self._confirmation = Confirmation(sweep.confirm_runs, seeds, settings.lcb_z)

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        if self._runs_defaults and history.defaults is None:
            return RunPlan({}, self._seeds.for_search(0), Role.DEFAULTS)
        extension = history.extension()
        size = budget.total if extension is None else len(extension) + budget.room()
        reserved = self._confirmation.reserved_runs(history, budget)
        if extension is not None:
            if self._confirmation.lacks_asked_seeds(history, reserved):
                return self._confirmation.next_run(history, budget, reserved)
            if _is_short_of_searches(extension, size) and (plan := self._search(history)):
                return plan
        spare_runs = budget.room(keeping=reserved.winner + reserved.defaults)
        if spare_runs < 1:
            answer = self._confirmation.next_run(history, budget, reserved)
            if not isinstance(answer, RunPlan) and self._confirmation.has_leftovers(history, budget, reserved):
                return self._search(history) or answer
            return answer
        if spare_runs < self._race_runs(size):
            plan = self._race(history) or self._search(history)
        else:
            plan = self._search(history) or self._race(history)
        return plan or self._confirmation.next_run(history, budget, reserved)

    def full_runs_left(self, history: History, budget: Budget) -> float:
        """The runs of the race and of confirmation."""
        if self._seeds.first is None:
            return 0
        reserved = self._confirmation.reserved_runs(history, budget)
        return reserved.winner + reserved.defaults + self._race_runs(budget.total)

    def _race_runs(self, budget: float) -> float:
        return self._settings.race_fraction * budget if budget >= self._settings.least_budget_to_race else 0.0

    def _search(self, history: History) -> RunPlan | None:
        params = next_configuration(history, self._starting_points, self._sampler, self._proposer)
        if params is None:
            return None
        return RunPlan(params, self._seeds.for_search(0))

    def _race(self, history: History) -> RunPlan | None:
        if self._seeds.first is None or not self._settings.race_fraction:
            return None
        contender = _next_to_race(history, self._settings)
        if contender is None:
            return None
        return RunPlan(contender.params, first_unused(self._seeds.for_search, contender.seeds), Role.RACE)


def _is_short_of_searches(extension: list[Run], size: float) -> bool:
    """However few runs are added to a finished sweep, half of them try new configurations."""
    return sum(run.plan.role is Role.SEARCH for run in extension) + 1 <= size / 2


def _next_to_race(history: History, settings: AutoSettings) -> Candidate | None:
    """The contender that could most plausibly be the best. None once no other can catch the leader.

    Seeds in flight count as if they had ended, so free slots go to different contenders and none waits for a round.
    """
    tuned = [candidate for candidate in ranking(history, settings.lcb_z) if candidate.params]
    contenders = tuned[:CONTENDERS]
    if len(contenders) < 2:
        return None
    seeds = {candidate.key: len(choosing_runs(candidate)) for candidate in contenders}
    noise = seed_noise(history)
    if noise is None:  # the first repeats show how much a seed matters
        lacking = [candidate for candidate in contenders if seeds[candidate.key] < min(2, settings.max_seeds)]
        return lacking[0] if lacking else None

    def bound(candidate: Candidate, side: int) -> float:
        average = mean(history.scores.smoothed_utilities(choosing_runs(candidate)))
        return average + side * _RACE_Z * noise / math.sqrt(seeds[candidate.key])

    leader, *others = contenders
    reliable = [other for other in others if not history.scores.failures(other.runs)]
    threats = [other for other in reliable if bound(other, +1) > bound(leader, -1)]
    if not threats:
        return None
    open_to_more = [candidate for candidate in (leader, *threats) if seeds[candidate.key] < settings.max_seeds]
    return max(open_to_more, key=lambda candidate: bound(candidate, +1), default=None)

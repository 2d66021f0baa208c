"""The order of `auto`'s phases: the defaults first, then search, race the leaders, and confirm the winner."""

from __future__ import annotations

from collections.abc import Sequence

from isaac_tune.config.sweep import Sweep, trainer_of
from isaac_tune.history.history import History
from isaac_tune.model import Guide, NoRun, Role, RunPlan
from isaac_tune.search.auto.confirmation import Confirmation
from isaac_tune.search.auto.exploration import Exploration
from isaac_tune.search.auto.pruner import Pruner
from isaac_tune.search.auto.race import next_to_race
from isaac_tune.search.auto.rungs import Rungs
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.budget import Budget
from isaac_tune.search.proposals import Proposer
from isaac_tune.search.seeds import Seeds, first_unused
from isaac_tune.store.state import Run

_RUNS_TO_DECIDE_ON_SEEDS = 4
"""The defaults' first fresh seed must end while there is still room for the two more runs of a close call."""


class Auto:
    def __init__(
        self, sweep: Sweep, seeds: Seeds, settings: AutoSettings, proposer: Proposer, guides: Sequence[Guide]
    ) -> None:
        self._seeds = seeds
        self._settings = settings
        self._runs_defaults = sweep.run_defaults and trainer_of(sweep).has_defaults
        rungs = Rungs(settings)
        self._exploration = Exploration(sweep, seeds, settings.gp, rungs, proposer, guides)
        self._confirmation = Confirmation(sweep.confirm_runs, seeds, settings.lcb_z)
        self.pruner = Pruner(settings, rungs)

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        if self._runs_defaults and history.defaults is None:
            return RunPlan({}, self._seeds.for_search(0), Role.DEFAULTS)
        extension = history.extension()
        size = budget.total if extension is None else len(extension) + budget.room()
        reserved = self._confirmation.reserved_runs(history, budget)
        if extension is not None and self._confirmation.lacks_asked_seeds(history, reserved):
            return self._confirmation.next_run(history, budget, reserved)
        if extension is not None and _is_short_of_searches(extension, size) and (plan := self._search(history)):
            return plan
        spare_runs = budget.room(keeping=reserved.winner + reserved.defaults)
        if spare_runs < 1:
            answer = self._confirmation.next_run(history, budget, reserved)
            if not isinstance(answer, RunPlan) and self._confirmation.has_leftovers(history, budget, reserved):
                return self._search(history) or answer
            return answer
        race_runs = self._race_runs(size)
        is_search_ending = spare_runs < max(race_runs, _RUNS_TO_DECIDE_ON_SEEDS)
        if is_search_ending and (plan := self._confirmation.first_for_defaults(history, reserved)):
            return plan
        if spare_runs < race_runs:
            plan = self._race(history) or self._search(history)
        else:
            plan = self._search(history) or self._race(history)
        return plan or self._confirmation.next_run(history, budget, reserved)

    def full_runs_left(self, history: History, budget: Budget) -> float:
        """About how many of the runs to come are for the race and confirmation, which are never pruned."""
        if self._seeds.first is None:
            return 0
        reserved = self._confirmation.reserved_runs(history, budget)
        return reserved.winner + reserved.defaults + self._race_runs(budget.total)

    def _race_runs(self, budget: float) -> float:
        return self._settings.race_fraction * budget if budget >= self._settings.least_budget_to_race else 0.0

    def _search(self, history: History) -> RunPlan | None:
        params = self._exploration.next_params(history)
        if params is None:
            return None
        return RunPlan(params, self._seeds.for_search(0))

    def _race(self, history: History) -> RunPlan | None:
        if self._seeds.first is None or not self._settings.race_fraction:
            return None
        contender = next_to_race(history, self._settings)
        if contender is None:
            return None
        return RunPlan(contender.params, first_unused(self._seeds.for_search, contender.seeds), Role.RACE)


def _is_short_of_searches(extension: list[Run], size: float) -> bool:
    """However few runs are added to a finished sweep, half of them try new configurations."""
    return sum(run.plan.role is Role.SEARCH for run in extension) + 1 <= size / 2

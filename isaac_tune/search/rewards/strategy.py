"""How a reward search spends its budget: the defaults, runs to learn from, and fresh seeds for the model's pick."""

from __future__ import annotations

from functools import partial

from isaac_tune.config.refusals import most_confirm_runs
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.history import Candidate, History
from isaac_tune.history.ranking import confirming_runs
from isaac_tune.history.terms import facts_of
from isaac_tune.model import NoRun, Role, RunPlan, canonical
from isaac_tune.search.budget import Budget
from isaac_tune.search.interfaces import Strategy
from isaac_tune.search.proposals import Proposer, Seeds, first_unused, next_configuration
from isaac_tune.search.rewards.sampler import RewardSampler
from isaac_tune.search.rewards.settings import RewardSettings


class RewardSearch(Strategy):
    def __init__(
        self,
        sweep: ResolvedSweep,
        seeds: Seeds,
        settings: RewardSettings,
        sampler: RewardSampler,
        proposer: Proposer,
        without_terms: Strategy,
    ) -> None:
        """`without_terms` takes over if the runs turn out to log none."""
        self._sweep = sweep
        self._seeds = seeds
        self._settings = settings
        self._sampler = sampler
        self._proposer = proposer
        self._without_terms = without_terms

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        has_terms = any(run.result and facts_of(run.result) for run in history.completed)
        if history.completed and not has_terms:
            return self._without_terms.next_run(history, budget)
        if self._sweep.run_defaults and self._sweep.has_defaults and history.defaults is None:
            return RunPlan({}, self._seeds.for_search(0), Role.DEFAULTS)
        if history.own_weights() is None and any(not run.plan.params for run in history.running):
            return NoRun.NOT_YET  # the defaults are about to show the task's own weights
        seeds = self._seeds_to_confirm(history, budget)
        may_search = budget.room(keeping=self._runs_to_keep(history, budget)) >= 1
        has_nothing_to_confirm = not (has_terms or history.running)
        if (may_search or has_nothing_to_confirm) and (plan := self._search(history)):
            return plan
        return self._confirm(history, budget, seeds) if has_terms else self._wait(history)

    def full_runs_left(self, history: History, budget: Budget) -> float:
        return self._runs_to_keep(history, budget)

    def _runs_to_keep(self, history: History, budget: Budget) -> int:
        """For the pick, and as many again: for a second pick, or else for the defaults."""
        seeds = self._seeds_to_confirm(history, budget)
        if self._sweep.confirm_runs is not None:
            return seeds + _seeds_lacked_by_defaults(history, seeds)
        return 2 * seeds if budget.total >= self._settings.least_budget_to_pick_again else seeds

    def _search(self, history: History) -> RunPlan | None:
        params = next_configuration(history, self._sweep.starting_points, self._sampler, self._proposer)
        return None if params is None else RunPlan(params, self._seeds.for_search(0))

    def _confirm(self, history: History, budget: Budget, seeds: int) -> RunPlan | NoRun:
        pick = _being_confirmed(history)
        if pick and len(confirming_runs(pick)) < seeds and not _has_failed(history, pick):
            return self._plan(pick)
        if pick and len(history.scores.scored(confirming_runs(pick))) >= seeds and not _has_failed(history, pick):
            return self._with_leftovers(history, pick, seeds)
        should_wait = pick or budget.can_wait(before=seeds)  # a run in flight may yet change the choice
        if not seeds or (history.running and should_wait):
            return self._wait(history)
        fresh_seeds = int(min(seeds, budget.room()))
        is_last_pick = budget.room(keeping=seeds) < seeds
        must_pass = is_last_pick and fresh_seeds > 1  # a margin for the luck of a single seed would cost too much
        prepare = partial(self._sampler.prepare_pick, history, fresh_seeds, must_pass)
        params = self._proposer.propose(-len(history.launched), prepare)  # a number that no search run has
        if params is None:
            return self._wait(history)
        return self._plan(history.candidates.get(canonical(params)) or Candidate(params, canonical(params)))

    def _with_leftovers(self, history: History, winner: Candidate, seeds: int) -> RunPlan | NoRun:
        if history.defaults and _seeds_lacked_by_defaults(history, seeds):
            return self._plan(history.defaults)
        if self._sweep.confirm_runs is None and len(confirming_runs(winner)) < 2 * seeds:
            return self._plan(winner)
        return self._wait(history)

    def _wait(self, history: History) -> NoRun:
        return NoRun.NOT_YET if history.running else NoRun.NO_MORE

    def _seeds_to_confirm(self, history: History, budget: Budget) -> int:
        if self._seeds.first is None:
            return 0
        if self._sweep.confirm_runs is not None:
            return min(self._sweep.confirm_runs, most_confirm_runs(int(min(budget.total + 1e-6, 1e6))))
        return next((seeds for least, seeds in self._settings.fresh_seeds if budget.total + 1e-6 >= least), 0)

    def _plan(self, candidate: Candidate) -> RunPlan:
        return RunPlan(candidate.params, first_unused(self._seeds.for_confirmation, candidate.seeds), Role.CONFIRM)


def _being_confirmed(history: History) -> Candidate | None:
    """The latest pick, unless the search has gone on since."""
    for run in reversed(history.launched):
        if run.plan.role is not Role.CONFIRM:
            return None
        if run.plan.params:
            return history.candidates[run.plan.candidate]
    return None


def _has_failed(history: History, pick: Candidate) -> bool:
    fresh = confirming_runs(pick)
    return bool(pick.is_outside or history.scores.failures(fresh) or history.scores.violation(fresh))


def _seeds_lacked_by_defaults(history: History, seeds: int) -> int:
    """Defaults that cannot win are not worth a run."""
    defaults = history.defaults
    if defaults is None or history.scores.violation(defaults.runs) or history.scores.failures(defaults.runs):
        return 0
    return max(0, seeds - len(confirming_runs(defaults)))

"""Confirmation: the winner and the defaults run on held-out seeds, which took no part in the choice."""

from __future__ import annotations

from dataclasses import dataclass

from isaac_tune.config.refusals import most_confirm_runs
from isaac_tune.history.history import Candidate, History
from isaac_tune.history.ranking import confirming_runs, tuned_winner
from isaac_tune.model import NoRun, Role, RunPlan
from isaac_tune.search.budget import Budget
from isaac_tune.search.proposals import Seeds, first_unused

_SEEDS_FROM_BUDGET = ((100, 4), (30, 3), (12, 2), (5, 1))
_LEAST_BUDGET_TO_CONFIRM_DEFAULTS = 8


@dataclass(frozen=True)
class ReservedRuns:
    winner: int
    """How many confirmation runs a winner gets in all."""
    defaults: int
    """How many the defaults still lack."""


class Confirmation:
    def __init__(self, confirm_runs: int | None, seeds: Seeds, lcb_z: float) -> None:
        self._confirm_runs = confirm_runs
        self._seeds = seeds
        self._lcb_z = lcb_z

    def reserved_runs(self, history: History, budget: Budget) -> ReservedRuns:
        seeds = self._seeds_for_each(history, budget)
        defaults = history.defaults
        if defaults is None or budget.total < _LEAST_BUDGET_TO_CONFIRM_DEFAULTS:
            return ReservedRuns(winner=seeds, defaults=0)
        if history.scores.failures(defaults.runs[:1]) or history.scores.violation(defaults.runs):
            return ReservedRuns(winner=seeds, defaults=0)
        return ReservedRuns(winner=seeds, defaults=_missing_runs(defaults, seeds))

    def next_run(self, history: History, budget: Budget, reserved: ReservedRuns) -> RunPlan | NoRun:
        winner = tuned_winner(history, self._lcb_z)
        started = len(confirming_runs(winner)) if winner else 0
        missing = _missing_runs(winner, reserved.winner) if winner else reserved.winner

        # The defaults depend on no choice, so they fill the slots while the last contenders finish.
        if history.defaults and reserved.defaults and budget.room() >= 1 + missing:
            return self._plan(history.defaults)

        is_choice_open = any(run.plan.role is not Role.CONFIRM for run in history.running)
        if is_choice_open and not started and budget.can_wait(before=max(1, reserved.winner)):
            return NoRun.NOT_YET

        if winner and missing:
            return self._plan(winner)
        return NoRun.NOT_YET if is_choice_open else NoRun.NO_MORE

    def lacks_asked_seeds(self, history: History, reserved: ReservedRuns) -> bool:
        """Whether `confirm_runs` was raised after the winner had been confirmed."""
        winner = tuned_winner(history, self._lcb_z) if self._confirm_runs else None
        if winner is None or not confirming_runs(winner):
            return False
        return bool(reserved.defaults or _missing_runs(winner, reserved.winner))

    def has_leftovers(self, history: History, budget: Budget, reserved: ReservedRuns) -> bool:
        """Whether runs were kept for a new winner, and an earlier one still leads, or none meets `require`."""
        winner = tuned_winner(history, self._lcb_z)
        if winner is None:
            return bool(history.scores.guards) and not history.running
        return not _missing_runs(winner, reserved.winner) and budget.runs_left < reserved.winner + 1

    def _seeds_for_each(self, history: History, budget: Budget) -> int:
        if self._seeds.first is None:
            return 0
        if self._confirm_runs is not None:
            total = int(min(budget.total + 1e-6, 1e6))
            return min(self._confirm_runs, total // 2 if history.extended_after else most_confirm_runs(total))
        for least_budget, seeds in _SEEDS_FROM_BUDGET:
            if budget.total >= least_budget:
                return seeds
        return 0

    def _plan(self, candidate: Candidate) -> RunPlan:
        seed = first_unused(self._seeds.for_confirmation, candidate.seeds)
        return RunPlan(candidate.params, seed, Role.CONFIRM)


def _missing_runs(candidate: Candidate, seeds: int) -> int:
    if seeds and candidate.has_lost_its_checkpoints:
        return max(1, seeds - len(confirming_runs(candidate)))  # it may now win, and a winner needs one
    return max(0, seeds - len(confirming_runs(candidate)))

"""Confirmation: the winner and the defaults run on held-out seeds, which took no part in the choice."""

from __future__ import annotations

import math
from dataclasses import dataclass

from isaac_tune.config.sweep import most_confirm_runs
from isaac_tune.history.history import Candidate, History
from isaac_tune.history.ranking import choosing_runs, confirming_runs, ranking, reported_score, tuned_winner
from isaac_tune.metrics.intervals import t_quantile
from isaac_tune.model import NoRun, Role, RunPlan, mean
from isaac_tune.search.budget import Budget
from isaac_tune.search.seeds import Seeds, first_unused
from isaac_tune.store.state import Run

_SEEDS_FROM_BUDGET = ((100, 4), (30, 3), (12, 2), (5, 1))
_LEAST_BUDGET_TO_CONFIRM_DEFAULTS = 8
_LEAST_SEEDS = 2
_LEAST_BUDGET_FOR_A_CLOSE_CALL = 12
_SEEDS_FOR_A_CLOSE_CALL = 3
_SAFETY = 2.0
"""The scores that chose a leader overstate its lead, and a few seeds tell the noise only roughly."""


@dataclass(frozen=True)
class ReservedRuns:
    winner: int
    """All that a winner gets."""
    defaults: int
    """Those that the defaults still lack."""


@dataclass(frozen=True)
class _ExpectedGain:
    """A forecast from the first runs. The leader may have only one, so the noise is pooled over both sides."""

    value: float
    noise: float
    dof: int

    def margin(self, further_runs: int, winner_seeds: int, defaults_seeds: int) -> float:
        return t_quantile(self.dof + further_runs) * self.noise * math.sqrt(1 / winner_seeds + 1 / defaults_seeds)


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
        if history.failures(defaults.runs[:1]):
            return ReservedRuns(winner=seeds, defaults=0)
        expected = self._expected_gain(history, defaults) if self._confirm_runs is None else None
        if expected and _is_answer_known(expected, seeds):
            return ReservedRuns(winner=min(seeds, _LEAST_SEEDS), defaults=0)
        if expected and budget.total >= _LEAST_BUDGET_FOR_A_CLOSE_CALL and _is_close_call(expected):
            seeds = max(seeds, _SEEDS_FOR_A_CLOSE_CALL)
        return ReservedRuns(winner=seeds, defaults=_missing_runs(defaults, seeds))

    def first_for_defaults(self, history: History, reserved: ReservedRuns) -> RunPlan | None:
        """It comes before the search ends, because it helps to tell how many more are needed."""
        if history.defaults and reserved.defaults and not confirming_runs(history.defaults):
            return self._plan(history.defaults)
        return None

    def _expected_gain(self, history: History, defaults: Candidate) -> _ExpectedGain | None:
        """The winner's fresh seeds take no part, or their luck would decide how many of them there are."""
        leader = next((candidate for candidate in ranking(history, self._lcb_z) if candidate.params), None)
        first_runs = [*choosing_runs(defaults), *confirming_runs(defaults)[:1]]
        if leader is None or len(history.utilities(first_runs)) < _LEAST_SEEDS or defaults.has_lost_its_checkpoints:
            return None
        tuned_scores = _signed_scores(history, choosing_runs(leader))
        defaults_scores = _signed_scores(history, first_runs)
        deviations = [score - mean(scores) for scores in (tuned_scores, defaults_scores) for score in scores]
        dof = len(deviations) - 2
        return _ExpectedGain(mean(tuned_scores) - mean(defaults_scores), math.hypot(*deviations) / math.sqrt(dof), dof)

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
            return bool(history.guards) and not history.running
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


def _signed_scores(history: History, runs: list[Run]) -> list[float]:
    return [history.sign * reported_score(run) for run in runs if history.utility(run) is not None]


def _is_answer_known(expected: _ExpectedGain, seeds: int) -> bool:
    """Whether the fewest seeds will show the lead, or all of them could not."""
    lead = abs(expected.value)
    if lead > _SAFETY * expected.margin(_LEAST_SEEDS, _LEAST_SEEDS, _LEAST_SEEDS):
        return True
    return lead * _SAFETY**2 < _margin_with(expected, seeds)


def _is_close_call(expected: _ExpectedGain) -> bool:
    """Whether the leader is ahead by about as much as one more seed for each could show."""
    return expected.value * _SAFETY > _margin_with(expected, _SEEDS_FOR_A_CLOSE_CALL)


def _margin_with(expected: _ExpectedGain, seeds: int) -> float:
    """Once each side has this many fresh seeds."""
    return expected.margin(2 * seeds - 1, seeds, seeds + 1)


def _missing_runs(candidate: Candidate, seeds: int) -> int:
    if seeds and candidate.has_lost_its_checkpoints:
        return max(1, seeds - len(confirming_runs(candidate)))  # it may now win, and a winner needs one
    return max(0, seeds - len(confirming_runs(candidate)))

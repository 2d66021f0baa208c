"""`strategy: auto`: the defaults first, then search, race the leaders, and confirm the winner on fresh seeds."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from isaac_tune.config.sweep import Sweep, starting_points_of, trainer_of
from isaac_tune.history.history import Candidate, History
from isaac_tune.history.ranking import confirming_runs, tuned_winner
from isaac_tune.model import NoRun, Params, Role, RunPlan, canonical
from isaac_tune.search.auto.pruner import Pruner
from isaac_tune.search.auto.race import next_to_race
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.budget import Budget
from isaac_tune.search.proposals import Proposal, Proposer, SeenConfigs, first_new
from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.search.samplers.gp_sampler import GpSampler
from isaac_tune.search.seeds import Seeds

_CONFIRMATIONS_FROM_BUDGET = ((100, 4), (30, 3), (12, 2), (5, 1))
_LEAST_TO_CONFIRM_DEFAULTS = 8


class Auto:
    def __init__(self, sweep: Sweep, seeds: Seeds, settings: AutoSettings, proposer: Proposer) -> None:
        trainer = trainer_of(sweep)
        self._space, self._seeds, self._settings, self._proposer = trainer.space, seeds, settings, proposer
        self._confirm_runs = sweep.confirm_runs
        self._runs_defaults = sweep.run_defaults and trainer.has_defaults
        self._starting_points = starting_points_of(sweep)
        self._encoder = SpaceEncoder(trainer.space)
        self._sampler = GpSampler(self._encoder, settings.gp)
        self._seen_configs = SeenConfigs(trainer.space.variables)
        self._units: dict[str, np.ndarray] = {}
        self.pruner = Pruner(settings)

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        if self._runs_defaults and not history.candidates:
            return RunPlan({}, self._seeds.for_search(0), Role.DEFAULTS)
        each, for_defaults = self._confirmations(history, budget)
        spare = budget.room(keeping=each + for_defaults)
        if spare >= 1:
            is_race_time = spare < self._settings.race_fraction * budget.total
            steps = (self._race, self._search) if is_race_time else (self._search, self._race)
            if plan := next(filter(None, (step(history) for step in steps)), None):
                return plan
        return self._confirm(history, budget, each, for_defaults, is_cut_short=spare < 1)

    def _confirmations(self, history: History, budget: Budget) -> tuple[int, int]:
        """How many runs confirm the winner, and how many the defaults still need."""
        if self._seeds.first is None:
            return 0, 0
        usual = next((runs for least, runs in _CONFIRMATIONS_FROM_BUDGET if budget.total >= least), 0)
        each = usual if self._confirm_runs is None else min(self._confirm_runs, int(min(budget.total, 1e6)) // 3)
        defaults = history.candidates.get("{}")
        is_wanted = defaults and budget.total >= _LEAST_TO_CONFIRM_DEFAULTS and not history.failures(defaults.runs[:1])
        return each, max(0, each - len(confirming_runs(defaults))) if defaults and is_wanted else 0

    def _search(self, history: History) -> RunPlan | None:
        params = next((point for point in self._starting_points if canonical(point) not in history.candidates), None)
        if params is None:
            params = self._proposer.propose(len(history.candidates), lambda: self._prepare(history))
        return None if params is None else RunPlan(params, self._seeds.for_search(0))

    def _prepare(self, history: History) -> Proposal:
        number, space = len(history.candidates), self._space
        seed, fixed_part = self._seeds.for_proposal(number), space.round_robin_point(number)
        defaults = history.candidates.get("{}")
        values = dict(defaults.runs[0].dumped or {}) if defaults and defaults.runs else {}
        seen = self._seen_configs.catch_up(history)
        if values:
            seen.add(values)  # the defaults, spelt out, are no new configuration
        if not space.dimensions:
            return lambda: first_new(space, [], seen, seed)
        if values and "{}" not in self._units:
            self._units["{}"] = self._encoder.invert(values)
        prior_points = [self._units_of(RunPlan(point)) for point in ({}, *self._starting_points)]
        prior_points = [prior_point for prior_point in prior_points if not np.isnan(prior_point).all()]
        rank_scores = [pair for pair in self.pruner.rank_scores(history) if pair[0].plan.params or "{}" in self._units]
        tried, pending = (
            np.reshape([self._units_of(run.plan) for run in runs], (-1, len(space.dimensions)))
            for runs in (
                [run for run, _ in rank_scores],
                [run for run in history.running if run.plan.role is Role.SEARCH],
            )
        )

        def propose() -> Params | None:
            best_first = self._sampler.propose(
                tried, np.array([score for _, score in rank_scores]), pending, prior_points, seed
            )
            return first_new(
                space, (self._encoder.point(units) | fixed_part for units in best_first), seen, seed, tries=None
            )

        return propose

    def _units_of(self, plan: RunPlan) -> np.ndarray:
        if plan.candidate not in self._units:
            if not plan.params:
                return self._encoder.units({})  # the defaults' values may yet become known
            self._units[plan.candidate] = self._encoder.units(plan.params)
        return self._units[plan.candidate]

    def _race(self, history: History) -> RunPlan | None:
        contender = (
            next_to_race(history, self._settings)
            if self._seeds.first is not None and self._settings.race_fraction
            else None
        )
        return RunPlan(contender.params, _unused(self._seeds.for_search, contender), Role.RACE) if contender else None

    def _confirm(
        self, history: History, budget: Budget, each: int, for_defaults: int, is_cut_short: bool
    ) -> RunPlan | NoRun:
        is_choice_open = any(run.plan.role is not Role.CONFIRM for run in history.running)
        winner = tuned_winner(history, self._settings.lcb_z)
        done = len(confirming_runs(winner)) if winner else 0
        # The defaults depend on no choice, so they fill the slots while the last contenders finish.
        if for_defaults and budget.room() >= 1 + max(0, each - done):
            return self._confirmation(history.candidates["{}"])
        if is_choice_open and (not winner or (not done and budget.can_wait(before=max(1, each)))):
            return NoRun.NOT_YET
        # A winner that was confirmed before the sweep was extended gets the runs that were kept for a new one.
        has_leftovers = is_cut_short and self._confirm_runs is None and budget.runs_left <= each
        if winner and (done < each or has_leftovers) and each:
            return self._confirmation(winner)
        return NoRun.NOT_YET if is_choice_open else NoRun.NO_MORE

    def _confirmation(self, candidate: Candidate) -> RunPlan:
        return RunPlan(candidate.params, _unused(self._seeds.for_confirmation, candidate), Role.CONFIRM)


def _unused(seed_number: Callable[[int], int | None], candidate: Candidate) -> int | None:
    return next(
        seed for number in range(len(candidate.seeds) + 1) if (seed := seed_number(number)) not in candidate.seeds
    )

"""The sampler of `auto`: it turns the runs so far into points and ranks for the Gaussian process."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.history import History
from isaac_tune.model import Params, Role, RunPlan, WarmStart
from isaac_tune.search.auto.rungs import Rungs, rank_scores
from isaac_tune.search.interfaces import Proposal, Sampler
from isaac_tune.search.proposals import Seeds, SeenConfigs, first_new
from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.search.samplers.gp_sampler import GpSampler, GpSettings
from isaac_tune.search.samplers.guidance import Guidance, guided_starts
from isaac_tune.store.state import Run


class Exploration(Sampler):
    def __init__(
        self,
        sweep: ResolvedSweep,
        seeds: Seeds,
        settings: GpSettings,
        rungs: Rungs,
        warm_starts: Sequence[WarmStart],
    ) -> None:
        self._space = sweep.space
        self._starting_points = sweep.starting_points
        self._guided_starts = guided_starts(self._space, warm_starts)
        self._seeds = seeds
        self._rungs = rungs
        self._encoder = SpaceEncoder(self._space)
        self._settings = settings
        self._warm_starts = warm_starts
        self._guidance: Guidance | None = None
        self._seen = SeenConfigs(sweep.identity)
        self._units: dict[str, np.ndarray] = {}
        """Each configuration's point in the unit cube."""
        self._default_units: np.ndarray | None = None
        """Known once the trainer has dumped its default values."""

    def prepare(self, history: History) -> Proposal:
        number = len(history.candidates)
        seed = self._seeds.for_proposal(number)
        self._seen.catch_up(history)
        self._learn_default_values(history)
        for params in self._guided_starts:
            if params not in self._seen:
                return partial(dict, params)
        if not self._space.dimensions:
            return lambda: first_new(self._space, [], self._seen, seed)

        scores = rank_scores(history, self._rungs)
        self._place_runs_from_other_spaces(history, scores)
        if self._default_units is None:
            scores = {run: score for run, score in scores.items() if run.plan.params}
        tried = self._matrix(list(scores))
        targets = np.array(list(scores.values()))
        searching = [run for run in history.running if run.plan.role is Role.SEARCH]
        pending = self._matrix([run for run in searching if run not in scores])
        prior_points = self._prior_points(scores)
        round_robin = self._space.round_robin_point(number)
        setup = history.setup

        def propose() -> Params | None:
            sampler = GpSampler(self._encoder, self._settings, self._guidance_for(setup), self._seeds.for_proposal(-1))
            best_first = sampler.propose(tried, targets, pending, prior_points, seed)
            points = (self._encoder.point(units) | round_robin for units in best_first)
            return first_new(self._space, points, self._seen, seed, tries=None)

        return propose

    def _guidance_for(self, setup: str | None) -> Guidance | None:
        if self._warm_starts and (self._guidance is None or self._guidance.setup != setup):
            self._guidance = Guidance(self._encoder, self._warm_starts, setup)
        return self._guidance

    def _learn_default_values(self, history: History) -> None:
        defaults = history.defaults
        if defaults is None or not defaults.runs or not defaults.runs[0].dumped:
            return
        values = dict(defaults.runs[0].dumped)
        self._seen.add(values)  # the defaults, spelt out, are no new configuration
        if self._default_units is None and self._space.dimensions:
            self._default_units = self._encoder.invert(values)

    def _place_runs_from_other_spaces(self, history: History, runs: Iterable[Run]) -> None:
        for run in runs:
            plan = run.plan
            if (
                plan.params
                and plan.candidate not in self._units
                and history.candidates[plan.candidate].is_from_other_space
            ):
                self._units[plan.candidate] = self._encoder.invert(plan.params, is_open=True)

    def _prior_points(self, scores: Mapping[Run, float]) -> list[np.ndarray]:
        """The defaults count only while they lead: a search that keeps near poor defaults finds little."""
        leader = max(scores, key=scores.__getitem__, default=None)
        do_defaults_lead = leader is not None and not leader.plan.params and len(scores) > 2
        favoured = [{}, *self._starting_points] if do_defaults_lead else self._starting_points
        points = [self._units_of(RunPlan(params)) for params in favoured]
        return [units for units in points if not np.isnan(units).all()]

    def _matrix(self, runs: list[Run]) -> np.ndarray:
        return np.reshape([self._units_of(run.plan) for run in runs], (-1, len(self._space.dimensions)))

    def _units_of(self, plan: RunPlan) -> np.ndarray:
        if not plan.params and self._default_units is not None:
            return self._default_units
        if plan.candidate not in self._units:
            self._units[plan.candidate] = self._encoder.units(plan.params)
        return self._units[plan.candidate]

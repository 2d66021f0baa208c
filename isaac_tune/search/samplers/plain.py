"""The samplers of `grid`, `random` and `tpe`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.history import Candidate, History
from isaac_tune.model import Params, WarmStart, mean
from isaac_tune.search.interfaces import Proposal, Sampler
from isaac_tune.search.proposals import Seeds, SeenConfigs, first_new
from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.search.samplers.guidance import Guidance

_GUIDED_DRAWS = 8


class GridSampler(Sampler):
    def __init__(self, sweep: ResolvedSweep, seeds: Seeds) -> None:
        self._space = sweep.space
        self._seeds = seeds
        self._seen = SeenConfigs(sweep.identity)
        self._cursor = 0

    def prepare(self, history: History) -> Proposal:
        self._seen.catch_up(history)
        return self._first_untried

    def _first_untried(self) -> Params | None:
        while self._cursor < self._space.size:
            params = self._space.configure(self._space.point_at(self._cursor), self._seeds.for_proposal(self._cursor))
            if params is not None and params not in self._seen:
                return params
            self._cursor += 1
        return None


class RandomSampler(Sampler):
    def __init__(self, sweep: ResolvedSweep, seeds: Seeds) -> None:
        self._space = sweep.space
        self._seeds = seeds
        self._seen = SeenConfigs(sweep.identity)

    def prepare(self, history: History) -> Proposal:
        self._seen.catch_up(history)
        seed = self._seeds.for_proposal(len(history.candidates))
        return lambda: first_new(self._space, [], self._seen, seed)


class TpeSampler(Sampler):
    def __init__(self, sweep: ResolvedSweep, seeds: Seeds, warm_starts: Sequence[WarmStart]) -> None:
        self._space = sweep.space
        self._seeds = seeds
        self._warm_starts = warm_starts
        self._seen = SeenConfigs(sweep.identity)

    def prepare(self, history: History) -> Proposal:
        self._seen.catch_up(history)
        candidates = history.candidates.values()
        worst = min(history.scores.utilities(history.ended), default=0.0)
        observed = []
        pending = []
        for candidate in candidates:
            if any(run.result and not run.lacks_evaluation for run in candidate.runs):
                observed.append((candidate.params, _mean_utility(history, candidate, worst)))
            elif candidate.runs:
                pending.append(candidate.params)
        seed = self._seeds.for_proposal(len(candidates))
        round_robin = self._space.round_robin_point(len(candidates))
        setup = history.setup

        def propose() -> Params | None:
            from isaac_tune.search.samplers.tpe import propose_by_tpe  # no other sampler need wait for Optuna to load

            points = (point | round_robin for point in propose_by_tpe(self._space, observed, pending, seed))
            if self._warm_starts and self._space.dimensions:
                return first_new(self._space, self._by_warm_starts(points, observed, setup), self._seen, seed)
            return first_new(self._space, points, self._seen, seed)

        return propose

    def _by_warm_starts(
        self, points: Iterator[Params], observed: Sequence[tuple[Params, float | None]], setup: str | None
    ) -> list[Params]:
        """A few of TPE's proposals, with the one first that the earlier sweeps favour."""
        some = list(islice(points, _GUIDED_DRAWS))
        encoder = SpaceEncoder(self._space)
        scored = [(params, utility) for params, utility in observed if utility is not None]
        tried = np.reshape([encoder.units(params) for params, _ in scored], (-1, len(self._space.dimensions)))
        pool = np.array([encoder.units(point) for point in some])
        utilities = np.array([utility for _, utility in scored])
        bonus = Guidance(encoder, self._warm_starts, setup).bonus(pool, tried, utilities)
        return [some[index] for index in np.argsort(-bonus, kind="stable")]


def _mean_utility(history: History, candidate: Candidate, worst: float) -> float | None:
    """A failed repeat counts as the sweep's worst score. A configuration that breaks `require` is worse still."""
    violation = history.scores.violation(candidate.runs)
    if math.isinf(violation):
        return None
    if violation:
        return worst - (1 + abs(worst)) * (1 + violation)
    utilities = history.scores.utilities(candidate.runs)
    if not utilities:
        return None
    return mean(utilities + [worst] * history.scores.failures(candidate.runs))

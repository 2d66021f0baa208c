"""The plain strategies: every configuration runs `repeat_run_count` times."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from isaac_tune.config.sweep import Sweep, starting_points_of, trainer_of
from isaac_tune.history.history import Candidate, History
from isaac_tune.model import Cause, Guide, NoRun, Params, RunPlan, canonical, mean
from isaac_tune.search.budget import Budget
from isaac_tune.search.guided_starts import guided_starts
from isaac_tune.search.proposals import Proposal, Proposer, SeenConfigs, first_new
from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.search.samplers.guidance import Guidance
from isaac_tune.search.seeds import Seeds

_GUIDED_DRAWS = 8


class _Repeating:
    def __init__(self, sweep: Sweep, seeds: Seeds, proposer: Proposer, guides: Sequence[Guide]) -> None:
        self._space = trainer_of(sweep).space
        self._starting_points = starting_points_of(sweep) + guided_starts(self._space, guides)
        self._guides = guides
        self._repeats = sweep.repeat_run_count
        self._seeds = seeds
        tasks: Sequence[str | None] = list(sweep.tasks) or (None,)
        self._wanted = Counter((seeds.for_search(repeat), task) for repeat in range(self._repeats) for task in tasks)
        """Each configuration's runs, by seed and task."""
        self._proposer = proposer
        self._seen_configs = SeenConfigs(trainer_of(sweep).identity)

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        if (self._repeats > 1 or self._seeds.listed or history.tasks) and (repeat := self._next_repeat(history)):
            return repeat
        for point in self._starting_points:
            if canonical(point) not in history.candidates:
                return self._first_run(point)
        self._seen_configs.catch_up(history)
        params = self._proposer.propose(len(history.candidates), lambda: self._prepare(history))
        return NoRun.NO_MORE if params is None else self._first_run(params)

    def _first_run(self, params: Params) -> RunPlan:
        seed, task = next(iter(self._wanted))
        return RunPlan(params, seed, task=task)

    def _next_repeat(self, history: History) -> RunPlan | None:
        """Several lack a run only after seeds or tasks were added to the sweep. The best then goes first."""
        lacking = [each for each in history.candidates.values() if self._lacks_a_run(each)]
        if not lacking:
            return None
        best = max(lacking, key=lambda each: max(history.utilities(each.runs), default=-math.inf))
        seed, task = next(iter(self._wanted - best.launches))
        return RunPlan(best.params, seed, task=task)

    def _lacks_a_run(self, candidate: Candidate) -> bool:
        if candidate.is_outside or all(candidate.launches[key] >= runs for key, runs in self._wanted.items()):
            return False
        return not any(run.result and run.result.cause is Cause.PRUNER for run in candidate.runs)

    def _prepare(self, history: History) -> Proposal:
        raise NotImplementedError


class Grid(_Repeating):
    _cursor = 0

    def _prepare(self, history: History) -> Proposal:
        return self._first_untried

    def _first_untried(self) -> Params | None:
        while self._cursor < self._space.size:
            params = self._space.configure(self._space.point_at(self._cursor), self._seeds.for_proposal(self._cursor))
            if params is not None and params not in self._seen_configs:
                return params
            self._cursor += 1
        return None


class Random(_Repeating):
    def _prepare(self, history: History) -> Proposal:
        seed = self._seeds.for_proposal(len(history.candidates))
        return lambda: first_new(self._space, [], self._seen_configs, seed)


class Tpe(_Repeating):
    def _prepare(self, history: History) -> Proposal:
        candidates = history.candidates.values()
        worst = min(history.utilities(history.ended), default=0.0)
        observed = []
        pending = []
        for candidate in candidates:
            if any(run.result and not run.lacks_evaluation for run in candidate.runs):
                observed.append((candidate.params, _mean_utility(history, candidate, worst)))
            elif candidate.runs:
                pending.append(candidate.params)
        seed = self._seeds.for_proposal(len(candidates))
        round_robin = self._space.round_robin_point(len(candidates))

        def propose() -> Params | None:
            from isaac_tune.search.samplers.tpe import propose_by_tpe  # no other strategy need wait for Optuna to load

            points = (point | round_robin for point in propose_by_tpe(self._space, observed, pending, seed))
            if self._guides and self._space.dimensions:
                return first_new(self._space, self._by_guides(points, observed), self._seen_configs, seed)
            return first_new(self._space, points, self._seen_configs, seed)

        return propose

    def _by_guides(self, points: Iterator[Params], observed: Sequence[tuple[Params, float | None]]) -> list[Params]:
        """A few of TPE's proposals, with the one first that the earlier sweeps favour."""
        some = list(islice(points, _GUIDED_DRAWS))
        encoder = SpaceEncoder(self._space)
        scored = [(params, utility) for params, utility in observed if utility is not None]
        tried = np.reshape([encoder.units(params) for params, _ in scored], (-1, len(self._space.dimensions)))
        pool = np.array([encoder.units(point) for point in some])
        bonus = Guidance(encoder, self._guides).bonus(pool, tried, np.array([utility for _, utility in scored]))
        return [some[index] for index in np.argsort(-bonus, kind="stable")]


class Listed:
    """Runs that were decided beforehand."""

    def __init__(self, plans: Sequence[RunPlan]) -> None:
        self._plans = plans

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        launched = {plan.key for plan in [*(run.plan for run in history.launched), *history.given_up]}
        return next((plan for plan in self._plans if plan.key not in launched), NoRun.NO_MORE)


def _mean_utility(history: History, candidate: Candidate, worst: float) -> float | None:
    """A failed repeat counts as the sweep's worst score. A configuration that breaks `require` is worse still."""
    if violation := history.violation(candidate.runs):
        return None if math.isinf(violation) else worst - (1 + abs(worst)) * (1 + violation)
    utilities = history.utilities(candidate.runs)
    return mean(utilities + [worst] * history.failures(candidate.runs)) if utilities else None

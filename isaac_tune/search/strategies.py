"""The plain strategies: every configuration runs `repeat_run_count` times."""

from __future__ import annotations

from itertools import islice

from isaac_tune.config.sweep import Sweep, starting_points_of, trainer_of
from isaac_tune.history.history import RECENT, Candidate, History
from isaac_tune.model import NoRun, Params, RunPlan, canonical, mean
from isaac_tune.search.budget import Budget
from isaac_tune.search.proposals import Proposal, Proposer, SeenConfigs, first_new
from isaac_tune.search.seeds import Seeds


class _Repeating:
    def __init__(self, sweep: Sweep, seeds: Seeds, proposer: Proposer) -> None:
        self._space = trainer_of(sweep).space
        self._starting_points = starting_points_of(sweep)
        self._repeats = sweep.repeat_run_count
        self._seeds = seeds
        self._proposer = proposer
        self._seen_configs = SeenConfigs(trainer_of(sweep).identity)

    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        if self._repeats > 1:
            for candidate in islice(reversed(history.candidates.values()), RECENT):
                started = self._repeats_started(candidate)
                if started < self._repeats:
                    return RunPlan(candidate.params, self._seeds.for_search(started))
        for point in self._starting_points:
            if canonical(point) not in history.candidates:
                return RunPlan(point, self._seeds.for_search(0))
        self._seen_configs.catch_up(history)
        params = self._proposer.propose(len(history.candidates), lambda: self._prepare(history))
        return NoRun.NO_MORE if params is None else RunPlan(params, self._seeds.for_search(0))

    def _repeats_started(self, candidate: Candidate) -> int:
        if self._seeds.first is None:
            return len(candidate.runs) + candidate.abandoned
        return len(candidate.seeds)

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
            if any(run.result for run in candidate.runs):
                observed.append((candidate.params, _mean_utility(history, candidate, worst)))
            elif candidate.runs:
                pending.append(candidate.params)
        seed = self._seeds.for_proposal(len(candidates))
        round_robin = self._space.round_robin_point(len(candidates))

        def propose() -> Params | None:
            from isaac_tune.search.samplers.tpe import propose_by_tpe  # no other strategy need wait for Optuna to load

            points = (point | round_robin for point in propose_by_tpe(self._space, observed, pending, seed))
            return first_new(self._space, points, self._seen_configs, seed)

        return propose


def _mean_utility(history: History, candidate: Candidate, worst: float) -> float | None:
    """A failed repeat counts as the sweep's worst score."""
    utilities = history.utilities(candidate.runs)
    return mean(utilities + [worst] * history.failures(candidate.runs)) if utilities else None

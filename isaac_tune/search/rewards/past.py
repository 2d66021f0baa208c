"""The past runs of `learn_from`, put in the terms of this sweep: its own weights, its metric and its defaults."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isaac_tune.history.history import History
from isaac_tune.history.scores import look_up, metrics_of
from isaac_tune.history.terms import facts_of
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, Metric, tags_of
from isaac_tune.model import Outcome, PastRun, RunPlan, RunResult
from isaac_tune.search.rewards.doubt import Kinship
from isaac_tune.store.state import Run

_MOST_RUNS = 40


class Past:
    """Empty until the task's own weights are known."""

    def __init__(self, history: History, past_runs: Sequence[PastRun]) -> None:
        self._history = history
        self._own_weights = history.own_weights() or {}
        usable = []
        if self._own_weights:
            usable = [each for each in past_runs if facts_of(each.result)]
        self._past_runs = sorted(usable, key=lambda each: not each.is_alike(history.setup))[:_MOST_RUNS]
        self._reward_unit = _reward_unit(history) if usable else 1.0
        self.runs = [self._as_run(each) for each in self._past_runs]

    @property
    def kinship(self) -> Kinship | None:
        if not self.runs:
            return None
        is_foreign = np.array([not each.is_alike(self._history.setup) for each in self._past_runs])
        kinds = [f"{each.result.setup or number} {each.code}" for number, each in enumerate(self._past_runs)]
        return Kinship(np.unique(kinds, return_inverse=True)[1], is_foreign)

    def weights(self, names: Sequence[str]) -> np.ndarray:
        """For each run and term. A run may also have had other weights for terms that are not searched."""
        weights = np.zeros((len(self.runs), len(names)))
        for row, each in enumerate(self._past_runs):
            for column, name in enumerate(names):
                if name in each.result.terms:
                    weights[row, column] = each.result.terms[name].weight or 0.0
        return weights

    def utility(self, run: Run) -> float:
        """NaN if the run has not measured what the sweep is scored by."""
        objective, metrics = self._history.objective, metrics_of(run)
        source = objective.other_metric or objective.metric
        if source is None or objective.is_speed:
            return math.nan
        metric, score = Metric(source, ()), None
        for name in tags_of(source):
            value = look_up(metrics, name)
            score = metric.take(name, math.nan if value is None else value)
        return math.nan if score is None else objective.score_sign * score

    def nearest_to_defaults(self) -> Run | None:
        """It stands in for the defaults in a relative bound, until they have ended."""

        def distance(run: Run) -> float:
            assert run.result
            total = 0.0
            for term in run.result.terms.values():
                if own := self._own_weights[term.key or ""]:
                    total += math.log(max((term.weight or 0.0) / own, 1e-3)) ** 2
            return total

        return min([run for run in self.runs if run.outcome is Outcome.COMPLETED], key=distance, default=None)

    def _as_run(self, past: PastRun) -> Run:
        terms = {name: term for name, term in past.result.terms.items() if term.key in self._own_weights}
        result = replace(past.result, terms=terms, own_weights=self._own_weights)
        metrics = {**result.metrics, TASK_REWARD: self._reward_unit * _earned(result)}
        return Run("", RunPlan(past.params), result=replace(result, metrics=metrics), live=None)


def _earned(result: RunResult) -> float:
    """Under the result's `own_weights`, and in proportion to `task_reward`."""
    return sum(each.reward for each in facts_of(result)) * result.metrics.get(SURVIVAL, 1.0)


def _reward_unit(history: History) -> float:
    """What turns `_earned` into `task_reward`, as the sweep's own runs show it."""
    results = [run.result for run in history.completed if run.result]
    results = [result for result in results if TASK_REWARD in result.metrics]
    earned = np.array(list(map(_earned, results)))
    rewards = np.array([result.metrics[TASK_REWARD] for result in results])
    return float(earned @ rewards / (earned @ earned)) if earned.any() else 1.0

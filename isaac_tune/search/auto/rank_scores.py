"""The sampler's targets: one ranking of pruned, failed and completed runs, as scores of a normal distribution."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from isaac_tune.history.history import RECENT, History, launch_order
from isaac_tune.history.ranking import choosing_runs
from isaac_tune.metrics.ranks import ranks
from isaac_tune.model import mean
from isaac_tune.search.auto.rungs import END, START, Rungs, RungValues, first_seed_runs
from isaac_tune.store.state import Run


def rank_scores(history: History, rungs: Rungs) -> dict[Run, float]:
    """In the order of launch.

    Failed runs tie for the last place. Above them come those that break `require`, by how far. The others are ordered
    at the first rung. At each later rung, the runs that got there are ordered again among the places that they hold.
    So a pruned run keeps its place among all, and is never compared with a score from later in training.
    """
    runs = _latest_and_best(history, rungs)
    sound = [index for index, run in enumerate(runs) if not history.failures([run])]
    violations = {index: history.violation(history.candidates[runs[index].plan.candidate].runs) for index in sound}
    breaking = [index for index in sound if violations[index]]
    healthy = [index for index in sound if not violations[index]]
    failed_count = len(runs) - len(sound)

    places = np.full(len(runs), (failed_count - 1) / 2)
    places[breaking + healthy] = np.arange(failed_count, len(runs))
    _reorder(places, {index: -violations[index] for index in breaking})
    if history.objective.is_speed:
        _reorder(places, {index: history.raw_utility(runs[index]) for index in healthy})
    else:
        values = {index: _over_seeds(history, rungs, runs[index]) for index in healthy}
        first_rung, *later_rungs = (*rungs.fractions, END)
        _reorder(places, {index: _first_value_from(values[index], first_rung) for index in healthy})
        for rung in later_rungs:
            _reorder(places, {index: values[index][rung] for index in healthy if rung in values[index]})

    quantiles = (places + 0.5) / len(runs)
    return {run: NormalDist().inv_cdf(quantile) for run, quantile in zip(runs, quantiles, strict=True)}


def _over_seeds(history: History, rungs: Rungs, run: Run) -> RungValues:
    """At its end, the mean of all that its configuration scored in the race."""
    values = rungs.values(history, run)
    if END not in values:
        return values
    candidate = history.candidates[run.plan.candidate]
    runs = choosing_runs(candidate) if candidate.params else candidate.runs
    return values | {END: mean(history.smoothed_utilities(runs))}


def _latest_and_best(history: History, rungs: Rungs) -> list[Run]:
    """A run in flight counts once it has passed a rung."""
    running = [run for run in history.running if rungs.values(history, run).keys() - {START}]
    best = heapq.nlargest(RECENT // 4, history.completed, key=lambda run: history.utility(run) or 0.0)
    return sorted(set(first_seed_runs(history.ended[-RECENT:] + best + running)), key=launch_order)


def _reorder(places: np.ndarray, values: Mapping[int, float | None]) -> None:
    """The runs with these indices trade their places, the highest value getting the best."""
    if not values:
        return
    indices = list(values)
    order = ranks([-math.inf if value is None else value for value in values.values()])
    places[indices] = np.interp(order, np.arange(len(indices)), np.sort(places[indices]))


def _first_value_from(values: RungValues, rung: float) -> float:
    return next((value for reached, value in values.items() if reached >= rung), -math.inf)

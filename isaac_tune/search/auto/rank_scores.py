"""The sampler's targets: one ranking of pruned, failed and completed runs, as scores of a normal distribution."""

from __future__ import annotations

import heapq
import math
from statistics import NormalDist

import numpy as np

from isaac_tune.history.history import RECENT, History, launch_order
from isaac_tune.search.auto.rungs import END, Rungs, RungValues, first_seed_runs, ranks
from isaac_tune.store.state import Run


def rank_scores(history: History, rungs: Rungs) -> dict[Run, float]:
    """In the order of launch.

    Failed runs tie for the last place. The others are ordered at the first rung. At each later rung, the runs that got
    there are ordered again among the places that they hold. So a pruned run keeps its place among all, and is never
    compared with a score from later in training.
    """
    runs = _latest_and_best(history)
    values = [rungs.values(history, run) for run in runs]
    healthy = [index for index, run in enumerate(runs) if not history.failures([run])]
    failed_count = len(runs) - len(healthy)

    places = np.full(len(runs), (failed_count - 1) / 2)
    places[healthy] = np.arange(failed_count, len(runs))
    first_rung, *later_rungs = (*rungs.fractions, END)
    _reorder(places, healthy, values, first_rung)
    for rung in later_rungs:
        _reorder(places, [index for index in healthy if rung in values[index]], values, rung)

    quantiles = (places + 0.5) / len(runs)
    return {run: NormalDist().inv_cdf(quantile) for run, quantile in zip(runs, quantiles, strict=True)}


def _latest_and_best(history: History) -> list[Run]:
    best = heapq.nlargest(RECENT // 4, history.completed, key=lambda run: history.sign * (run.score or 0.0))
    return sorted(set(first_seed_runs(history.ended[-RECENT:] + best)), key=launch_order)


def _reorder(places: np.ndarray, indices: list[int], values: list[RungValues], rung: float) -> None:
    if not indices:
        return
    order = ranks([_first_value_from(values[index], rung) for index in indices])
    places[indices] = np.interp(order, np.arange(len(indices)), np.sort(places[indices]))


def _first_value_from(values: RungValues, rung: float) -> float:
    return next((value for reached, value in values.items() if reached >= rung), -math.inf)

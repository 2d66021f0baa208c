"""Rungs, as in ASHA: the fractions of training at which runs are compared, and one ranking of all runs by them."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from isaac_tune.history.history import RECENT, History, launch_order
from isaac_tune.history.lengths import Extent
from isaac_tune.history.ranking import choosing_runs
from isaac_tune.metrics.objective import Objective
from isaac_tune.metrics.scoring import peak_index, score_curve
from isaac_tune.metrics.smoothing import smoothed_at, smoothed_score
from isaac_tune.metrics.statistics import ranks
from isaac_tune.model import STORED_CURVE_POINTS, Curve, Outcome, Role, mean
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.store.state import Run

START = 0.0
END = 1.0
RungValues = dict[float, float]
"""A run's smoothed utility at each rung that it reached. At `START` it is its first value, and at `END` its score."""


class Rungs:
    """Holds only what it can work out again from the history."""

    def __init__(self, settings: AutoSettings) -> None:
        self.fractions = [fraction for fraction, _ in settings.rungs]
        self._cache: dict[str, tuple[object, RungValues]] = {}

    def values(self, history: History, run: Run) -> RungValues:
        extent = history.lengths.extent_of(run)
        version = (
            extent,
            run.outcome,
            run.id in history.scores.eligible,
            run.result or (run.curve.count, run.live and run.live.version),
        )
        if run.id not in self._cache or self._cache[run.id][0] != version:
            self._cache[run.id] = (version, self._measure(history, run, extent))
        return self._cache[run.id][1]

    def _measure(self, history: History, run: Run, extent: Extent | None) -> RungValues:
        values, sign = {}, history.objective.curve_sign
        if extent and run.curve.count:
            values[START] = sign * run.curve.values[0]
            reached = _fraction_reached(run, extent)
            for rung in self.fractions:
                is_known = rung <= reached and not _is_in_gap(run, extent, rung)
                value = _value_at(history.objective, run.curve, extent, rung) if is_known else None
                if value is not None:
                    values[rung] = -math.inf if math.isnan(value) else sign * value
        final = history.scores.smoothed_utility(run)
        if final is not None and run.result and run.result.pruned_at is None:
            values[END] = final
        return values


def _value_at(objective: Objective, curve: Curve, extent: Extent, rung: float) -> float | None:
    """The run's score as it stood at the rung; NaN if it had diverged, and None if it had logged nothing yet."""
    held = extent.points_until(curve, rung)
    if not held:
        return None
    # A live curve is brought to the resolution at which the others are stored.
    so_far = Curve(curve.steps[:held], curve.values[:held], held).condensed(math.ceil(STORED_CURVE_POINTS * rung) + 1)
    if objective.rule == "best" and math.isfinite(so_far.values[-1]):
        return smoothed_at(so_far.values, peak_index(so_far.values, objective.curve_sign) or 0)
    score = score_curve(so_far.values, "auto")
    return math.nan if score is None else smoothed_score(score, so_far.values)


def _is_in_gap(run: Run, extent: Extent, rung: float) -> bool:
    if run.continued is None:
        return False
    step = run.curve.steps[max(1, extent.points_until(run.curve, rung)) - 1]
    return any(after < step < before for after, before in run.continued.gaps)


def _fraction_reached(run: Run, extent: Extent) -> float:
    if run.result and run.result.pruned_at:
        return run.result.pruned_at  # what it logged between that decision and its death depends on timing
    if run.outcome is Outcome.COMPLETED:
        return END
    return extent.fraction_done(run.curve) + 1e-9


def first_seed_runs(runs: list[Run]) -> list[Run]:
    """Further seeds go to leaders only, and would raise the bar for everyone else."""
    return [run for run in runs if run.plan.role in (Role.SEARCH, Role.DEFAULTS)]


def rank_scores(history: History, rungs: Rungs) -> dict[Run, float]:
    """Each run's rank as a normal score, with the runs in the order of launch.

    Failed runs tie for the last place. Above them come those that break `require`, by how far. The others are ordered
    at the first rung. At each later rung, the runs that got there are ordered again among the places that they hold.
    So a pruned run keeps its place among all, and is never compared with a score from later in training.
    """
    runs = _latest_and_best(history, rungs)
    sound = [index for index, run in enumerate(runs) if not history.scores.failures([run])]
    violations = {
        index: history.scores.violation(history.candidates[runs[index].plan.candidate].runs) for index in sound
    }
    breaking = [index for index in sound if violations[index]]
    healthy = [index for index in sound if not violations[index]]
    failed_count = len(runs) - len(sound)

    places = np.full(len(runs), (failed_count - 1) / 2)
    places[breaking + healthy] = np.arange(failed_count, len(runs))
    _reorder(places, {index: -violations[index] for index in breaking})
    if history.objective.is_speed:
        _reorder(places, {index: history.scores.raw_utility(runs[index]) for index in healthy})
    else:
        values = {index: _over_seeds(history, rungs, runs[index]) for index in healthy}
        first_rung, *later_rungs = (*rungs.fractions, END)
        _reorder(places, {index: _first_value_from(values[index], first_rung) for index in healthy})
        for rung in later_rungs:
            _reorder(places, {index: values[index][rung] for index in healthy if rung in values[index]})

    quantiles = (places + 0.5) / len(runs)
    return {run: NormalDist().inv_cdf(quantile) for run, quantile in zip(runs, quantiles, strict=True)}


def _over_seeds(history: History, rungs: Rungs, run: Run) -> RungValues:
    """The run's values, but at `END` the mean of all that its configuration scored in the race."""
    values = rungs.values(history, run)
    if END not in values:
        return values
    candidate = history.candidates[run.plan.candidate]
    runs = choosing_runs(candidate) if candidate.params else candidate.runs
    return values | {END: mean(history.scores.smoothed_utilities(runs))}


def _latest_and_best(history: History, rungs: Rungs) -> list[Run]:
    """A run in flight counts once it has passed a rung."""
    running = [run for run in history.running if rungs.values(history, run).keys() - {START}]
    best = heapq.nlargest(RECENT // 4, history.completed, key=lambda run: history.scores.utility(run) or 0.0)
    return sorted(set(first_seed_runs(history.ended[-RECENT:] + best + running)), key=launch_order)


def _reorder(places: np.ndarray, values: Mapping[int, float | None]) -> None:
    """The runs with these indices trade their places, the highest value getting the best."""
    if not values:
        return
    indices = list(values)
    order = ranks([_lowest_if_none(value) for value in values.values()])
    places[indices] = np.interp(order, np.arange(len(indices)), np.sort(places[indices]))


def _lowest_if_none(value: float | None) -> float:
    return -math.inf if value is None else value


def _first_value_from(values: RungValues, rung: float) -> float:
    return next((value for reached, value in values.items() if reached >= rung), -math.inf)

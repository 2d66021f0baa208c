"""Rungs, as in ASHA: the fractions of training at which runs are compared, and each run's value there."""

from __future__ import annotations

import math

from isaac_tune.extent.span import Extent
from isaac_tune.history.history import History
from isaac_tune.metrics.objective import Objective
from isaac_tune.metrics.reducers import peak_index
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.metrics.smoothing import smoothed_at, smoothed_score
from isaac_tune.model import STORED_CURVE_POINTS, Curve, Outcome, Role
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
        extent = history.ends.extent_of(run)
        version = (
            extent,
            run.outcome,
            run.id in history.eligible,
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
        final = history.smoothed_utility(run)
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

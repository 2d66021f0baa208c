"""Runs at equal fractions of their training, whatever their length or the unit of their steps."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from isaac_tune.history.history import length_settings
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.metrics.smoothing import smoothed_score
from isaac_tune.model import STORED_CURVE_POINTS, Curve, Outcome
from isaac_tune.store.state import Run

_FEWEST_AGREEING = 3
_TOLERANCE = 0.03


@dataclass(frozen=True)
class Extent:
    """Where a run ends: at a step, after a number of points, or both. Of two, the lesser progress counts."""

    steps: float | None = None
    points: float | None = None

    def fraction_done(self, curve: Curve) -> float:
        pairs = ((curve.steps[-1], self.steps), (curve.count, self.points))
        return min(done / whole for done, whole in pairs if whole)

    def points_until(self, curve: Curve, fraction: float) -> int:
        """How many of the curve's held points lie in that first fraction of the run."""
        by_steps = bisect_right(curve.steps, fraction * self.steps * (1 + 1e-9)) if self.steps else 0
        by_points = int(fraction * self.points * len(curve.values) / curve.count + 1e-9) if self.points else 0
        return max(by_steps, by_points)


class Lengths:
    """A run's length is the one that it declares, or else that of the completed runs that are like it."""

    def __init__(self, ended: Sequence[Run]) -> None:
        unknown = [run for run in ended if not run.length and run.curve.count]
        groups: dict[str, list[Run]] = {}
        for run in unknown:
            groups.setdefault(length_settings(run), []).append(run)
        self._by_settings = {
            settings: _common_extent(runs, 1 if settings != "{}" else _FEWEST_AGREEING)
            for settings, runs in groups.items()
        }
        self._overall = _common_extent(unknown, _FEWEST_AGREEING) if len(groups) >= _FEWEST_AGREEING else None

    def of(self, run: Run) -> Extent | None:
        if run.length:
            return Extent(steps=run.length)
        if run.outcome is Outcome.COMPLETED and run.curve.count:
            return Extent(points=run.curve.count)
        return self._by_settings.get(length_settings(run)) or self._overall


def _common_extent(runs: Sequence[Run], fewest: int) -> Extent | None:
    """What the completed runs agree on, and no other run went past."""
    completed = [run.curve for run in runs if run.outcome is Outcome.COMPLETED]
    if len(completed) < fewest:
        return None
    steps = _agreed([curve.steps[-1] for curve in completed], [run.curve.steps[-1] for run in runs])
    points = _agreed([curve.count for curve in completed], [run.curve.count for run in runs])
    return Extent(steps, points) if steps or points else None


def _agreed(ends: Sequence[float], reached: Sequence[float]) -> float | None:
    return max(ends) if min(ends) >= (1 - _TOLERANCE) * max(reached) > 0 else None


def value_at(curve: Curve, extent: Extent, rung: float) -> float | None:
    """The run's score as it stood at the rung; NaN if it had diverged, and None if it had logged nothing yet."""
    held = extent.points_until(curve, rung)
    if not held:
        return None
    # A live curve is brought to the resolution at which the others are stored.
    so_far = Curve(curve.steps[:held], curve.values[:held], held).condensed(math.ceil(STORED_CURVE_POINTS * rung) + 1)
    score = score_curve(so_far.values, "auto")
    return math.nan if score is None else smoothed_score(score, so_far.values)

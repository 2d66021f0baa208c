"""A run's start and end, which turn its steps into fractions of its training."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass

from isaac_tune.model import Curve


@dataclass(frozen=True)
class Extent:
    """It ends at a training time; or at a position, after a number of points, or both, where the lesser counts."""

    start: float = 0.0
    end: float | None = None
    points: float | None = None
    seconds: float | None = None

    def fraction_done(self, curve: Curve) -> float:
        if self.seconds:
            return curve.seconds[-1] / self.seconds if curve.seconds else 0.0
        fractions = []
        if self.end:
            fractions.append((curve.steps[-1] - self.start) / (self.end - self.start))
        if self.points:
            fractions.append(curve.count / self.points)
        return min(fractions)

    def points_until(self, curve: Curve, fraction: float) -> int:
        """How many of the curve's held points lie in that first fraction of the run."""
        if self.seconds:
            return bisect_right(curve.seconds, fraction * self.seconds)
        held = 0
        if self.end:
            held = bisect_right(curve.steps, self.start + fraction * (self.end - self.start) * (1 + 1e-9))
        if self.points:
            held = max(held, int(fraction * self.points * len(curve.values) / curve.count + 1e-9))
        return held

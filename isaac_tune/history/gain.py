"""The gain of one configuration over another, with its 95% interval. The verdict and `compare` both use it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import stdev

from isaac_tune.metrics.intervals import t_quantile
from isaac_tune.model import mean

MOST_FURTHER_SEEDS = 50


@dataclass(frozen=True)
class Side:
    """One configuration's scores, signed so that higher is better."""

    mean: float
    seeds: int
    """Those that the mean is from."""
    noise: float | None
    """The standard deviation between seeds. None if it has only one run."""
    dof: int
    failure_cost: float = 0.0
    """How far its mean lies above a seed that learns nothing."""

    @classmethod
    def of(cls, unbiased: Sequence[float], all_scores: Sequence[float], untrained: float) -> Side:
        """Runs that chose it would raise the mean. But they too show how much a seed matters."""
        noise = stdev(all_scores) if len(all_scores) > 1 else None
        failure_cost = max(0.0, mean(unbiased) - untrained)
        return cls(mean(unbiased), len(unbiased), noise, len(all_scores) - 1, failure_cost)

    def with_further_seeds(self, seeds: int) -> Side:
        return replace(self, seeds=self.seeds + seeds, dof=self.dof + seeds)


@dataclass(frozen=True)
class Gain:
    tuned: Side
    baseline: Side

    @property
    def value(self) -> float:
        """Below zero if the tuned configuration is behind."""
        return self.tuned.mean - self.baseline.mean

    @property
    def margin(self) -> float | None:
        """By Welch's method. None if the noise of a side is unknown."""
        if self.tuned.noise is None or self.baseline.noise is None:
            return None
        tuned_error = self.tuned.noise / math.sqrt(self.tuned.seeds)
        baseline_error = self.baseline.noise / math.sqrt(self.baseline.seeds)
        error = math.hypot(tuned_error, baseline_error)
        if not error:
            return 0.0
        dof = 1 / ((tuned_error / error) ** 4 / self.tuned.dof + (baseline_error / error) ** 4 / self.baseline.dof)
        return t_quantile(dof) * error

    @property
    def interval(self) -> tuple[float, float] | None:
        """Welch's, but longer at the end that lies away from zero.

        On many tasks a seed either learns or does not, and a few seeds may all be of the first kind. That happens
        mostly to the weaker side. So the interval allows for one more of its seeds, which learns nothing.
        """
        if self.margin is None:
            return None
        low, high = self.value - self.margin, self.value + self.margin
        if self.value > 0:
            high += self.baseline.failure_cost / (self.baseline.seeds + 1)
        elif self.value < 0:
            low -= self.tuned.failure_cost / (self.tuned.seeds + 1)
        return low, high

    @property
    def is_settled(self) -> bool:
        """Whether the interval leaves out zero, on either side."""
        return self.margin is not None and abs(self.value) > self.margin

    @property
    def further_seeds(self) -> int | None:
        """How many more on each side would settle it, if it and the noise stay. None for too many, or if unknown."""
        for seeds in range(MOST_FURTHER_SEEDS + 1):
            if Gain(self.tuned.with_further_seeds(seeds), self.baseline.with_further_seeds(seeds)).is_settled:
                return seeds
        return None

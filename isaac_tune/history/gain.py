"""The gain of one configuration over another, with its interval: Student's t test, with the noise pooled over both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from isaac_tune.metrics.intervals import t_quantile
from isaac_tune.model import mean

MOST_FURTHER_SEEDS = 50


@dataclass(frozen=True)
class Side:
    utilities: Sequence[float]
    """Those that took no part in choosing it, so that their mean is unbiased."""
    all_utilities: Sequence[float]
    """With those that did. They too show how much a seed matters, and their luck only widens the interval."""


@dataclass(frozen=True)
class Gain:
    value: float
    """Below zero if the tuned configuration is behind."""
    noise: float | None
    """The standard deviation between seeds. None if neither side has two."""
    dof: int
    sizes: tuple[int, int]

    @classmethod
    def of(cls, tuned: Side, defaults: Side) -> Gain:
        groups = tuned.all_utilities, defaults.all_utilities
        deviations = [utility - mean(group) for group in groups for utility in group]
        dof = len(deviations) - len(groups)
        noise = math.hypot(*deviations) / math.sqrt(dof) if dof else None
        sizes = len(tuned.utilities), len(defaults.utilities)
        return cls(mean(tuned.utilities) - mean(defaults.utilities), noise, dof, sizes)

    @property
    def margin(self) -> float | None:
        """Of its 95% interval."""
        if self.noise is None:
            return None
        return t_quantile(self.dof) * self.noise * math.sqrt(sum(1 / size for size in self.sizes))

    @property
    def interval(self) -> tuple[float, float] | None:
        margin = self.margin
        return None if margin is None else (self.value - margin, self.value + margin)

    @property
    def is_settled(self) -> bool:
        """Whether the interval leaves out zero, on either side."""
        return self.margin is not None and abs(self.value) > self.margin

    @property
    def further_seeds(self) -> int | None:
        """How many more on each side would settle it, if it and the noise stay. None for too many, or if unknown."""
        for more in range(MOST_FURTHER_SEEDS + 1):
            if replace(self, dof=self.dof + 2 * more, sizes=(self.sizes[0] + more, self.sizes[1] + more)).is_settled:
                return more
        return None

"""What a sampler chooses from: a list of values, or a range of numbers."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from statistics import NormalDist
from typing import Any, ClassVar

from isaac_tune.model import canonical


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]
    round_robin: bool = False
    """Whether the search goes through the values in turn, and does not choose among them."""
    weights: tuple[float, ...] | None = None
    """How likely a random draw is to give each value."""

    @property
    def size(self) -> float:
        return len(self.values)

    def at(self, index: int) -> Any:
        return self.values[index]

    def index(self, value: Any) -> int | None:
        return self._indices.get(canonical(value))

    def from_unit(self, unit: float) -> Any:
        index = int(unit * len(self.values))
        if self.weights:
            index = bisect_right(list(accumulate(self.weights)), unit * sum(self.weights))
        return self.values[min(index, len(self.values) - 1)]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {canonical(value): index for index, value in enumerate(self.values)}


@dataclass(frozen=True)
class Normal:
    """A bell over a range that reaches `REACH` standard deviations to each side."""

    REACH: ClassVar[float] = 3.0
    mu: float
    sigma: float

    def quantile(self, unit: float) -> float:
        """As a fraction of the range."""
        tail = NormalDist().cdf(-self.REACH)
        return 0.5 + NormalDist().inv_cdf(tail + unit * (1 - 2 * tail)) / (2 * self.REACH)

    def cdf(self, fraction: float) -> float:
        tail = NormalDist().cdf(-self.REACH)
        return (NormalDist().cdf((fraction - 0.5) * 2 * self.REACH) - tail) / (1 - 2 * tail)


@dataclass(frozen=True)
class Beta:
    a: float
    b: float

    def quantile(self, unit: float) -> float:
        from scipy.special import betaincinv  # here, so that no other sweep waits for SciPy to load

        return float(betaincinv(self.a, self.b, unit))

    def cdf(self, fraction: float) -> float:
        from scipy.special import betainc

        return float(betainc(self.a, self.b, fraction))


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included. A range of integers always has a step.

    On a log scale, both ends have the same sign.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None
    integer: bool = False
    shape: Normal | Beta | None = None
    """None if all parts of the range are equally likely."""
    round_to: float | None = None
    """A drawn value becomes the nearest multiple of this, which may lie just outside of the range."""

    @property
    def size(self) -> float:
        if self.step is None:
            return math.inf
        return int((Decimal(str(self.high)) - Decimal(str(self.low))) / Decimal(str(self.step))) + 1

    def at(self, index: int) -> float:
        exact = Decimal(str(self.low)) + index * Decimal(str(self.step))  # 0.3, not 0.30000000000000004
        return int(exact) if self.integer else float(exact)

    def nearest(self, value: float) -> float:
        if self.step is None:
            return float(min(max(value, self.low), self.high))
        return self.at(min(max(round((value - self.low) / self.step), 0), int(self.size) - 1))

    def from_unit(self, unit: float) -> float:
        """The value at a coordinate from 0 to 1, on its own scale."""
        low, high = self._scaled_ends
        fraction = self.shape.quantile(unit) if self.shape else unit
        position = low + fraction * (high - low)
        value = self._unscaled(position)
        if self.round_to:
            multiple = round(value / self.round_to) * Decimal(str(self.round_to))
            return int(multiple) if isinstance(self.round_to, int) else float(multiple)
        # Six digits of the range's width are more than any search resolves, and easier to read.
        digits = 6 + (0 if self.log else max(0, round(math.log10(max(abs(low), abs(high)) / (high - low)))))
        return self.nearest(value if self.step else float(f"{value:.{digits}g}"))

    def to_unit(self, value: float) -> float:
        low, high = self._scaled_ends
        value = min(max(value, self.low), self.high)
        fraction = (self._scaled(value) - low) / (high - low)
        return min(1.0, max(0.0, self.shape.cdf(fraction))) if self.shape else fraction

    def to_open_unit(self, value: float) -> float:
        """Below 0 or above 1 for a value outside of the range, by no more than the range's width."""
        if self.low <= value <= self.high:
            return self.to_unit(value)
        if self.log and value * self.low <= 0:
            return -1.0 if self.low > 0 else 2.0
        low, high = self._scaled_ends
        return min(2.0, max(-1.0, (self._scaled(value) - low) / (high - low)))

    @property
    def _scaled_ends(self) -> tuple[float, float]:
        margin = (self.step or 0) / 2  # so that the two ends get a whole step's width
        low, high = self.low - margin, (self.at(int(self.size) - 1) if self.step else self.high) + margin
        return self._scaled(low), self._scaled(high)

    def _scaled(self, value: float) -> float:
        """It rises with the value, below 0 too."""
        if not self.log:
            return value
        return math.log(value) if self.low > 0 else -math.log(-value)

    def _unscaled(self, position: float) -> float:
        if not self.log:
            return position
        return math.exp(position) if self.low > 0 else -math.exp(-position)


Dimension = Choice | Range

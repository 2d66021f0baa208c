"""What a sampler chooses from: a list of values, or a range of numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from isaac_tune.model import canonical


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]
    round_robin: bool = False
    """Whether the search goes through the values in turn, and does not choose among them."""

    @property
    def size(self) -> float:
        return len(self.values)

    def at(self, index: int) -> Any:
        return self.values[index]

    def index(self, value: Any) -> int | None:
        return self._indices.get(canonical(value))

    def from_unit(self, unit: float) -> Any:
        return self.values[min(int(unit * len(self.values)), len(self.values) - 1)]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {canonical(value): index for index, value in enumerate(self.values)}


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included. A range of integers always has a step."""

    low: float
    high: float
    log: bool = False
    step: float | None = None
    integer: bool = False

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
        position = low + unit * (high - low)
        value = math.exp(position) if self.log else position
        # Six digits of the range's width are more than any search resolves, and easier to read.
        digits = 6 + (0 if self.log else max(0, round(math.log10(max(abs(low), abs(high)) / (high - low)))))
        return self.nearest(value if self.step else float(f"{value:.{digits}g}"))

    def to_unit(self, value: float) -> float:
        low, high = self._scaled_ends
        value = min(max(value, self.low), self.high)
        return ((math.log(value) if self.log else value) - low) / (high - low)

    @property
    def _scaled_ends(self) -> tuple[float, float]:
        margin = (self.step or 0) / 2  # so that the two ends get a whole step's width
        low, high = self.low - margin, (self.at(int(self.size) - 1) if self.step else self.high) + margin
        return (math.log(low), math.log(high)) if self.log else (low, high)


Dimension = Choice | Range

"""Scores on several tasks, brought to one scale, so that the task with the largest rewards does not decide."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

_FLOOR_IN_SPANS = 3.0


class TaskScale:
    """1 is the task's best run, and 0 its worst. A run that blew up is floored, or all others would be close to 1."""

    def __init__(self, utilities: Sequence[float]) -> None:
        self._best, self._worst = max(utilities), min(utilities)
        middle = median(utilities)
        if self._best > middle:
            self._worst = max(self._worst, middle - _FLOOR_IN_SPANS * (self._best - middle))

    def normalised(self, utility: float) -> float:
        if self._best == self._worst:
            return 1.0
        return max(0.0, (utility - self._worst) / (self._best - self._worst))

"""The objective of a run: one tag, or arithmetic over several."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from isaac_tune.arithmetic import Expression, ExpressionError

THROUGHPUT = "throughput"
"""As a metric: environment steps a second."""


@lru_cache(maxsize=4096)
def sanitise_tag(tag: str) -> str:
    """The tag as Isaac Lab's own scripts spell it.

    >>> sanitise_tag("Reward / Total reward (mean)")
    'Reward_/_Total_reward_mean'
    """
    return re.sub(r"[^0-9A-Za-z./]+", "_", tag).strip("_")


def parse_metric(metric: str) -> Expression | None:
    """The expression, if the metric is one: it then has its tags in braces."""
    return Expression(metric) if re.search(r"\{[^{}]+\}", metric) else None


class MetricReader:
    """Turns scalars into points of the objective. Without a metric, the first of `fallbacks` to be logged is it."""

    def __init__(self, metric: str | None, fallbacks: Sequence[str]) -> None:
        self.metric = metric
        self._expression = parse_metric(metric) if metric else None
        if self._expression:
            self._wanted = self._expression.names
        elif metric:
            self._wanted = [metric]
        else:
            self._wanted = list(fallbacks)
        self._name_of_tag: dict[str, str] = {}
        self._values: dict[str, float] = {}
        self._fresh: set[str] = set()

    def follows(self, new_tag: str) -> bool:
        """Whether the objective needs this tag. Ask once, when the tag first appears."""
        for name in self._wanted:
            if name in (new_tag, sanitise_tag(new_tag)) and name not in self._name_of_tag.values():
                self._name_of_tag[new_tag] = name
                if self.metric is None:
                    self.metric, self._wanted = new_tag, [name]
                return True
        return False

    def take(self, tag: str, value: float) -> float | None:
        """The next point, if this scalar completes one: an expression waits until each of its tags has a new value."""
        if self._expression is None:
            return value
        self._values[self._name_of_tag[tag]] = value
        self._fresh.add(tag)
        if len(self._fresh) < len(self._wanted):
            return None
        self._fresh.clear()
        try:
            return float(self._expression.evaluate(self._values))
        except (ExpressionError, TypeError, ValueError):
            return math.nan

    def missing(self) -> Iterable[str]:
        return [name for name in self._wanted if name not in self._name_of_tag.values()]

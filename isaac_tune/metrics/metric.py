"""The objective of a run: one tag, or arithmetic over several."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from isaac_tune.arithmetic import Expression, ExpressionError

THROUGHPUT = "throughput"
"""As a metric: environment steps a second."""
TASK_REWARD = "task_reward"
"""What an episode would have earned under the task's own weights."""
TERM = "term/"
"""Before the name of a reward term: its mean for each step that the robot lived, without its weight."""
SURVIVAL = "survival"
"""The share of the longest possible episode that the robot lives."""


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


def is_from_terms(tag: str) -> bool:
    return tag == TASK_REWARD or tag.startswith(TERM)


def tags_of(metric: str | None) -> list[str]:
    if metric is None:
        return []
    expression = parse_metric(metric)
    return expression.names if expression else [metric]


class Metric:
    """Turns scalars into points of the objective. Without a metric, the first of `fallbacks` to be logged is it."""

    def __init__(self, metric: str | None, fallbacks: Sequence[str]) -> None:
        self.name = metric
        self._expression = parse_metric(metric) if metric else None
        self._wanted = tags_of(metric) if metric else list(fallbacks)
        self._tag_of_name: dict[str, str] = {}
        self._values: dict[str, float] = {}
        self._fresh: set[str] = set()

    def name_of(self, tag: str, folder: Path) -> str | None:
        """The name by which the metric asks for this tag, if it does. The name may start with the tag's folder."""
        folders = folder.parts[1:]
        spellings = {"/".join([*folders[start:], tag]) for start in range(len(folders) + 1)}
        spellings |= {sanitise_tag(spelling) for spelling in spellings}
        if self.name is None:
            spellings = {tag, sanitise_tag(tag)}
        for name in self._wanted:
            if name in spellings and self._tag_of_name.setdefault(name, tag) == tag:
                if self.name is None:
                    self.name, self._wanted = tag, [name]
                return name
        return None

    def take(self, name: str, value: float) -> float | None:
        """The next point, if this scalar completes one: an expression waits until each of its tags has a new value."""
        if self._expression is None:
            return value
        self._values[name] = value
        self._fresh.add(name)
        if len(self._fresh) < len(self._wanted):
            return None
        self._fresh.clear()
        try:
            return float(self._expression.evaluate(self._values))
        except (ExpressionError, TypeError, ValueError):
            return math.nan

    def missing(self) -> Iterable[str]:
        return [name for name in self._wanted if name not in self._tag_of_name]

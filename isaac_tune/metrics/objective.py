"""What a sweep optimises: a metric, the rule that gives its score, which way is better, and the bounds of `require`."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from isaac_tune.arithmetic import Expression
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_duration, parse_number
from isaac_tune.model import is_number
from isaac_tune.text import duration, number

_WINDOW = re.compile(r"(?:last\s*)?(?P<size>\d+(?:\.\d+)?|\.\d+)\s*(?P<unit>%|points?)?")
_WITH_AMOUNT = re.compile(r"(?P<kind>time[-_ ]?to|steps?[-_ ]?to|at)(?:\s*:\s*|\s+)(?P<amount>.+)")
_COMPARISON = re.compile(r"([<>]=?)(?![^{}]*\})")
_BARE_TAG = re.compile(r"[A-Za-z_][\w.-]*(/[\w.-]+)+")
_LEAST_VIOLATION = 1e-9
DEFAULTS = "defaults"


def normalise_rule(rule: object) -> str:
    """One of `auto`, `last`, `N%`, `N points`, `best`, `time_to X`, `steps_to X` and `at Ns`."""
    if isinstance(rule, Mapping) and len(rule) == 1:  # `score: {time_to: 12}`
        rule = " ".join(map(str, *rule.items()))
    text = str(rule).strip().lower()
    if text in ("auto", "last", "best"):
        return text
    if match := _WINDOW.fullmatch(text):
        normalised = _window_rule(float(match["size"]), match["unit"])
    elif match := _WITH_AMOUNT.fullmatch(text):
        normalised = _rule_with_amount(match["kind"], match["amount"])
    else:
        normalised = None
    if normalised:
        return normalised
    raise ConfigError(
        f"{rule!r} is not a way to score. Use auto, last, best, a percentage such as 20%, a count such as 10 points, "
        "time_to 12, steps_to 12, or at 30m."
    )


@dataclass(frozen=True)
class Objective:
    """What makes one run better than another, for the worker, the pruner and the ranking alike."""

    metric: str | None = None
    rule: str = "auto"
    mode: str = "max"
    """Which way the metric's curve is better."""
    other_metric: str | None = None
    """If it is set, the score is not from the curve: it is this result of the evaluation, or what `--rank_by` names."""
    other_mode: str | None = None
    is_evaluated: bool = False

    @property
    def target(self) -> float | None:
        """The value to reach, if the score is how soon that happens."""
        return self._amount("time_to", "steps_to")

    @property
    def deadline(self) -> float | None:
        """The seconds of training at which runs are compared."""
        return self._amount("at")

    @property
    def is_speed(self) -> bool:
        return self.target is not None

    @property
    def counts_seconds(self) -> bool:
        """Whether the score is a time."""
        return self.rule.startswith("time_to")

    @property
    def depends_on_time(self) -> bool:
        return self.counts_seconds or self.deadline is not None

    @property
    def window(self) -> str | None:
        """The rule, if the score is a mean over the curve's last part."""
        if self.rule == "best" or self.is_speed or self.deadline:
            return None
        return self.rule

    @property
    def score_mode(self) -> str:
        if self.is_speed:
            return "min"
        return self.other_mode or self.mode

    @property
    def curve_sign(self) -> float:
        """The curve's values times this are better when higher."""
        return -1.0 if self.mode == "min" else 1.0

    @property
    def score_sign(self) -> float:
        return -1.0 if self.score_mode == "min" else 1.0

    def label(self, metric: str | None) -> str:
        """What the score is, in words. `metric` is the one that the runs logged."""
        name = metric or "the metric"
        if self.other_metric:
            return f"{self.other_metric} in evaluation" if self.is_evaluated else self.other_metric
        if self.is_speed:
            return f"{'seconds' if self.counts_seconds else 'steps'} until {name} reaches {number(self.target)}"
        if self.deadline:
            return f"{name} after {duration(self.deadline)} of training"
        return f"peak of {name}" if self.rule == "best" else name

    def _amount(self, *kinds: str) -> float | None:
        kind, _, amount = self.rule.partition(" ")
        return float(amount) if kind in kinds else None


class Bound(NamedTuple):
    """One comparison of a guard, with its numbers filled in."""

    value: float
    limit: float
    is_upper: bool
    is_strict: bool

    @property
    def excess(self) -> float:
        """How far the value lies beyond the limit. Below 0 if it lies within."""
        return self.value - self.limit if self.is_upper else self.limit - self.value

    @property
    def violation(self) -> float:
        """Relative to the limit's size. 0 if it holds."""
        excess = self.excess
        if excess > 0 or (excess == 0 and self.is_strict):
            return max(_LEAST_VIOLATION, excess / (abs(self.limit) or 1.0))
        return 0.0


class Guard:
    """A comparison such as `{Metrics/slip} < 0.25`. Raises `ConfigError`.

    `defaults` stands for the value that the side with the metrics has in the defaults' runs.
    """

    def __init__(self, source: str, meaning: str | None = None) -> None:
        self.source = source
        self.meaning = meaning
        """What it means to break it, if the user did not write it."""
        parts = _COMPARISON.split(source.replace("\u2264", "<=").replace("\u2265", ">="))
        if len(parts) < 3 or re.search(r"\b(and|or|not)\b(?![^{}]*\})", source):
            raise ConfigError(f'{source!r} is not one bound. Write a list of them, like ["{{Metrics/slip}} < 0.25"].')
        self._sides = [Expression(_with_braces(side.strip())) for side in parts[::2]]
        self._operators = parts[1::2]
        self.names = list(dict.fromkeys(name for side in self._sides for name in _metrics_of(side)))
        if not self.names:
            raise ConfigError(f"{source!r} names no metric. Put its tag in braces, like {{Metrics/slip}} < 0.25.")
        self.is_relative = any(DEFAULTS in side.names for side in self._sides)
        self._measured = next(side for side in self._sides if _metrics_of(side))
        self.has_fixed_limits = sum(bool(_metrics_of(side)) for side in self._sides) == 1
        """Whether only one side has metrics, so that all configurations are held to the same numbers."""
        if DEFAULTS in self._measured.names:
            example = "{term/energy} <= 0.5 * defaults"
            raise ConfigError(f"{source!r} has `defaults` beside the metric. Give each a side, like {example}.")

    @property
    def measured(self) -> str:
        """The side with the metrics. A lone tag stands without its braces."""
        source = self._measured.source
        return self.names[0] if source.strip("{} ") == self.names[0] else source

    def wanted_mode(self, name: str, values: Mapping[str, float]) -> str | None:
        """`min` if a lower value of the metric than in `values` is safer, and `max` if a higher. None if neither is."""
        if name not in values:
            return None
        raised = {**values, name: values[name] + (abs(values[name]) or 1.0) / 1000}
        modes = set()
        for before, after in zip(self.bounds(values, values), self.bounds(raised, values), strict=False):
            if after.excess != before.excess:
                modes.add("min" if after.excess > before.excess else "max")
        return modes.pop() if len(modes) == 1 else None

    def bounds(self, values: Mapping[str, float], defaults: Mapping[str, float] | None = None) -> list[Bound]:
        """`defaults` has the metrics of the defaults' runs. Empty if a number is not known."""
        try:
            if self.is_relative:
                values = {**values, DEFAULTS: self._measured.evaluate(defaults or {})}
            sides = [side.evaluate(values) for side in self._sides]
        except ConfigError:
            return []
        if not all(map(is_number, sides)):
            return []
        bounds = []
        for operator, (left, right), side in zip(self._operators, pairwise(sides), self._sides[1:], strict=True):
            is_less, is_strict = operator[0] == "<", "=" not in operator
            if _metrics_of(side):
                bounds.append(Bound(right, left, not is_less, is_strict))
            else:
                bounds.append(Bound(left, right, is_less, is_strict))
        return bounds

    def violation(self, values: Mapping[str, float], defaults: Mapping[str, float] | None = None) -> float:
        """By how much the values break the bound, relative to its size. 0 if the bound holds, infinite if unknown."""
        bounds = self.bounds(values, defaults)
        return sum(bound.violation for bound in bounds) if bounds else math.inf


def _metrics_of(side: Expression) -> list[str]:
    return [name for name in side.names if name != DEFAULTS]


def _window_rule(size: float, unit: str | None) -> str | None:
    """A bare number below 1 is a fraction, and above 1 a count. A bare 1 could be either, and is refused."""
    if unit == "%":
        return f"{size:g}%" if 0 < size <= 100 else None
    if unit is None and size <= 1:
        return f"{size * 100:g}%" if 0 < size < 1 else None
    if size >= 1 and size.is_integer():
        return f"{int(size)} points"
    return None


def _rule_with_amount(kind: str, amount: str) -> str | None:
    with contextlib.suppress(ConfigError):
        if kind.startswith("time"):
            return f"time_to {parse_number(amount):.12g}"
        if kind.startswith("step"):
            return f"steps_to {parse_number(amount):.12g}"
        seconds = parse_duration(amount)
        if seconds >= 0.001:
            return f"at {seconds:.12g}"
    return None


def _with_braces(side: str) -> str:
    """`Metrics/slip` alone is a tag, and no division."""
    return f"{{{side}}}" if _BARE_TAG.fullmatch(side) else side

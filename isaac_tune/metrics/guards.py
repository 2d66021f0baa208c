"""`require`: bounds on a configuration's other metrics."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from itertools import pairwise

from isaac_tune.arithmetic import Expression
from isaac_tune.errors import ConfigError
from isaac_tune.model import is_number

_COMPARISON = re.compile(r"([<>]=?)(?![^{}]*\})")
_BARE_TAG = re.compile(r"[A-Za-z_][\w.-]*(/[\w.-]+)+")
_LEAST_VIOLATION = 1e-9


class Guard:
    """A comparison such as `{Metrics/slip} < 0.25`. Raises `ConfigError`."""

    def __init__(self, source: str) -> None:
        self.source = source
        parts = _COMPARISON.split(source.replace("\u2264", "<=").replace("\u2265", ">="))
        if len(parts) < 3 or re.search(r"\b(and|or|not)\b(?![^{}]*\})", source):
            raise ConfigError(f'{source!r} is not one bound. Write a list of them, like ["{{Metrics/slip}} < 0.25"].')
        self._sides = [Expression(_with_braces(side.strip())) for side in parts[::2]]
        self._operators = parts[1::2]
        self.names = list(dict.fromkeys(name for side in self._sides for name in side.names))
        if not self.names:
            raise ConfigError(f"{source!r} names no metric. Put its tag in braces, like {{Metrics/slip}} < 0.25.")

    def is_upper_bound_on(self, name: str) -> bool:
        return self.names == [name] and self.violation({name: 1e30}) > 0 and not self.violation({name: -1e30})

    def violation(self, values: Mapping[str, float]) -> float:
        """0 if it holds. Otherwise by how much it is broken, relative to its bound; infinite if that is not known."""
        try:
            sides = [side.evaluate(values) for side in self._sides]
        except ConfigError:
            return math.inf
        if not all(map(is_number, sides)):
            return math.inf
        total = 0.0
        for operator, (left, right), side in zip(self._operators, pairwise(sides), self._sides[1:], strict=True):
            excess = left - right if operator[0] == "<" else right - left
            if excess > 0 or (excess == 0 and "=" not in operator):
                bound = left if side.names else right
                total += max(_LEAST_VIOLATION, excess / (abs(bound) or 1.0))
        return total


def _with_braces(side: str) -> str:
    """`Metrics/slip` alone is a tag, and no division."""
    return f"{{{side}}}" if _BARE_TAG.fullmatch(side) else side

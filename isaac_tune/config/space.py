"""The search space: what is fixed, what is searched, and what follows from those."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from isaac_tune.arithmetic import Expression, ExpressionError
from isaac_tune.errors import ConfigError
from isaac_tune.model import Params, canonical
from isaac_tune.text import did_you_mean

MAX_GRID_POINTS = 100_000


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


@dataclass(frozen=True)
class SampleFrom:
    """A value that the user's own code draws. Given the other values and a seed, `draw` gives all drawn values."""

    draw: Callable[[Mapping[str, Any], int], Params]


@dataclass(frozen=True)
class Fixed:
    value: Any


Dimension = Choice | Range
Entry = Fixed | Choice | Range | Expression | SampleFrom


class Space:
    """A point has a value for each dimension. A configuration's params add the values that are derived from it."""

    def __init__(
        self, entries: Mapping[str, Entry], constraints: Sequence[Expression] = (), variables: Sequence[str] = ()
    ) -> None:
        self.entries = dict(entries)
        self.variables = frozenset(variables)
        """The keys that the trainer does not get."""
        self.constraints = list(constraints)
        self.fixed = {key: entry.value for key, entry in entries.items() if isinstance(entry, Fixed)}
        self.dimensions = {key: entry for key, entry in entries.items() if isinstance(entry, Choice | Range)}
        self._sampled = {key: entry for key, entry in entries.items() if isinstance(entry, SampleFrom)}
        self._key_of_name = {key.lstrip("-+").replace("-", "_"): key for key in entries} | {key: key for key in entries}
        for index, constraint in enumerate(constraints):
            self._inputs(constraint, ("constraints", index))
        self._derived = self._in_order({key: entry for key, entry in entries.items() if isinstance(entry, Expression)})
        self._fold_constants()

    @property
    def size(self) -> float:
        """The number of points, whether the constraints allow them or not."""
        return math.prod(dimension.size for dimension in self.dimensions.values())

    @property
    def has_sample_from(self) -> bool:
        """Whether one point can give several configurations."""
        return bool(self._sampled)

    def point_at(self, index: int) -> Params:
        """A point of a finite space, the last dimension changing fastest."""
        point = {}
        for key, dimension in reversed(self.dimensions.items()):
            index, position = divmod(index, int(dimension.size))
            point[key] = dimension.at(position)
        return point

    def round_robin_point(self, number: int) -> Params:
        """The values that the choices taken in turn have for the sweep's `number`th configuration."""
        round_robin = {
            key: entry for key, entry in self.dimensions.items() if isinstance(entry, Choice) and entry.round_robin
        }
        return Space(round_robin).point_at(number)

    def point_from_unit(self, units: Sequence[float]) -> Params:
        pairs = zip(self.dimensions.items(), units, strict=True)
        return {key: dimension.from_unit(float(unit)) for (key, dimension), unit in pairs}

    def configure(self, point: Params, seed: int = 0) -> Params | None:
        """The params of a point, or None if it is forbidden or has no value, say for a division by zero."""
        try:
            return self.configure_or_explain(point, seed)
        except ExpressionError:
            return None

    def configure_or_explain(self, point: Params, seed: int = 0) -> Params:
        values = self.fixed | point
        for key, expression in self._derived.items():
            values[key] = self._evaluate(expression, values, (key,))
        for key, drawn in self._sampled.items():
            if key not in values:
                values |= drawn.draw(values, seed)
        for index, constraint in enumerate(self.constraints):
            if not self._evaluate(constraint, values, ("constraints", index)):
                raise ExpressionError(f"{constraint.source!r} does not hold.", ("constraints", index))
        return {key: values[key] for key in self.entries if key not in self.fixed}

    def derive(self, point: Params) -> Params:
        """A point that may lack some dimensions, with the derived values that it is enough for."""
        values = self.fixed | point
        for key, expression in self._derived.items():
            if key not in values and all(name in values for name in self._inputs(expression, ())):
                with contextlib.suppress(ExpressionError):
                    values[key] = self._evaluate(expression, values, ())
        return {key: values[key] for key in self.entries if key in values and key not in self.fixed}

    def broken_constraint(self, params: Params) -> str | None:
        """The first constraint that these params are enough to break."""
        values = self.fixed | params
        known = (rule for rule in self.constraints if all(name in values for name in self._inputs(rule, ())))
        return next((rule.source for rule in known if not self._evaluate(rule, values, ())), None)

    def _evaluate(self, expression: Expression, values: Mapping[str, Any], where: tuple[str | int, ...]) -> Any:
        try:
            return expression.evaluate({name: values[self._key_of_name[name]] for name in expression.names})
        except ExpressionError as error:
            raise ExpressionError(str(error), where) from None

    def _inputs(self, expression: Expression, where: tuple[str | int, ...]) -> list[str]:
        for name in expression.names:
            if name not in self._key_of_name:
                hint = did_you_mean(name, self._key_of_name) or " Add it to runner_args, hydra_args or variables."
                raise ConfigError(f"{expression.source!r} uses {name!r}, which the sweep does not set.{hint}", where)
        return [self._key_of_name[name] for name in expression.names]

    def _in_order(self, derived: dict[str, Expression]) -> dict[str, Expression]:
        inputs = {key: self._inputs(expression, (key,)) for key, expression in derived.items()}
        try:
            return {key: derived[key] for key in TopologicalSorter(inputs).static_order() if key in derived}
        except CycleError as error:
            circle = error.args[1]
            message = f"values are derived from each other: {' -> '.join(circle)}. Fix or search one of them."
            raise ConfigError(message, (circle[0],)) from None

    def _fold_constants(self) -> None:
        for key, expression in list(self._derived.items()):
            if all(name in self.fixed for name in self._inputs(expression, (key,))):
                self.fixed[key] = self._evaluate(expression, self.fixed, (key,))
                del self._derived[key]

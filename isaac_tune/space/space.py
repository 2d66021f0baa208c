"""The search space: what is fixed, what is searched, and what follows from those."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from isaac_tune.arithmetic import Expression, ExpressionError
from isaac_tune.errors import ConfigError
from isaac_tune.model import Params
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import Entry, Fixed, SampleFrom
from isaac_tune.text import did_you_mean

MAX_GRID_POINTS = 100_000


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

"""The search space: what is fixed, what is searched, and what follows from those."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from isaac_tune.arithmetic import Expression, ExpressionError, plain_name
from isaac_tune.errors import ConfigError
from isaac_tune.model import Params
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import Entry, Fixed, SampleFrom
from isaac_tune.space.parts import Derived, Inactive, Parts
from isaac_tune.text import did_you_mean, shorten

MAX_GRID_POINTS = 100_000

_Where = tuple[str | int, ...]


class _Values(dict[str, Any]):
    """A configuration's values, by the names that expressions use too."""

    def __init__(self, values: Mapping[str, Any], key_of_name: Mapping[str, str]) -> None:
        super().__init__(values)
        self.inactive: set[str] = set()
        self._key_of_name = key_of_name

    def __missing__(self, name: str) -> Any:
        key = self._key_of_name[name]
        if key in self.inactive:
            raise Inactive
        if key not in self:
            raise KeyError(name)
        return self[key]

    def knows(self, keys: Iterable[str]) -> bool:
        return all(key in self or key in self.inactive for key in keys)


class Space:
    """A point has a value for each dimension. A configuration's params are its active ones, and the derived values.

    An entry is inactive if its `when` does not hold, or if it needs the value of an inactive one.
    """

    def __init__(
        self, declared: Mapping[str, Entry], constraints: Sequence[Expression] = (), variables: Sequence[str] = ()
    ) -> None:
        parts = Parts(declared)
        self.entries = entries = parts.entries
        self.owners = parts.owners
        self.conditions = parts.conditions
        self.variables = frozenset(variables) | (entries.keys() - declared.keys())
        """The keys that the trainer does not get."""
        self.constraints = list(constraints)
        self.fixed: Params = {}
        self.dimensions = {key: entry for key, entry in entries.items() if isinstance(entry, Choice | Range)}
        self._sampled = {key: entry for key, entry in entries.items() if isinstance(entry, SampleFrom)}
        self._key_of_name = {plain_name(key): key for key in entries} | {key: key for key in entries}
        for index, constraint in enumerate(constraints):
            self._inputs(constraint, ("constraints", index))
        self._needs = {key: self._needs_of(key) for key in entries}
        self._order = self._in_order()
        self._fold_constants()

    @property
    def size(self) -> float:
        """The number of points, whether the constraints allow them or not."""
        return math.prod(dimension.size for dimension in self.dimensions.values())

    @property
    def has_sample_from(self) -> bool:
        """Whether one point can give several configurations."""
        return bool(self._sampled)

    @property
    def varied_keys(self) -> list[str]:
        """Those that are searched, or derived from a searched one."""
        return [key for key in self.entries if key not in self.fixed]

    def point_at(self, index: int) -> Params:
        """A point of a finite space, the last dimension changing fastest."""
        point = {}
        for key, dimension in reversed(self.dimensions.items()):
            index, position = divmod(index, int(dimension.size))
            point[key] = dimension.at(position)
        return point

    def round_robin_point(self, number: int) -> Params:
        """The values that the choices taken in turn have for the sweep's `number`th configuration."""
        choices = {key: entry for key, entry in self.dimensions.items() if isinstance(entry, Choice)}
        round_robin = {key: choice for key, choice in choices.items() if choice.round_robin}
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
        values = self._values(point)
        for key in self._order:
            self._resolve(key, values)
        for key, drawn in self._sampled.items():
            if key not in values:
                values.update(drawn.draw(values, seed))
        for index, constraint in enumerate(self.constraints):
            if not self._holds(constraint, values, ("constraints", index)):
                raise ExpressionError(f"{constraint.source!r} does not hold.", ("constraints", index))
        return self._params(values)

    def derive(self, point: Params) -> Params:
        """A point that may lack some dimensions, with the derived values that it is enough for."""
        return self._params(self._partial_values(point))

    def inactive_keys(self, point: Params) -> set[str]:
        return self._partial_values(point).inactive

    def broken_constraint(self, params: Params) -> str | None:
        """The first constraint that these params are enough to break."""
        values = self._values(params)
        known = (rule for rule in self.constraints if values.knows(self._inputs(rule, ())))
        return next((rule.source for rule in known if not self._holds(rule, values, ())), None)

    def listed_values(self, key: str) -> list[Any]:
        """What the choices and fixed parts of a declared key hold, and 0 if it is one of a range's steps."""
        values: list[Any] = []
        for entry in (entry for part, entry in self.entries.items() if self.owners[part] == key):
            if isinstance(entry, Choice):
                values += entry.values
            elif isinstance(entry, Fixed):
                values.append(entry.value)
            elif isinstance(entry, Range) and entry.step and entry.nearest(0) == 0:
                values.append(0)
        return values

    def key_named(self, name: str) -> str | None:
        return self._key_of_name.get(name)

    def _values(self, point: Params) -> _Values:
        return _Values(self.fixed | point, self._key_of_name)

    def _partial_values(self, point: Params) -> _Values:
        values = self._values(point)
        for key in self._order:
            if values.knows(self._needs[key]):
                with contextlib.suppress(ExpressionError):
                    self._resolve(key, values)
        self._drop_unused_variables(values)
        return values

    def _params(self, values: _Values) -> Params:
        self._drop_unused_variables(values)
        params = {}
        for key in self.entries:
            if key in values and key not in self.fixed:
                params[key] = values[key]
        return params

    def _resolve(self, key: str, values: _Values) -> None:
        entry, where = self.entries[key], (self.owners[key],)
        try:
            if not all(_evaluate(condition, values, where) for condition in self.conditions.get(key, ())):
                raise Inactive
            if isinstance(entry, Fixed):
                values[key] = entry.value
            elif isinstance(entry, Derived) and key not in values:
                values[key] = _evaluate(entry, values, where)
        except Inactive:
            values.pop(key, None)
            values.inactive.add(key)

    def _drop_unused_variables(self, values: _Values) -> None:
        """Drop the variables that only inactive entries use. A variable that decides a `when` always stays."""
        if not values.inactive:
            return
        deciding = self._keys_in_conditions()
        for key in reversed(self._order):
            if key not in self.variables or key in deciding:
                continue
            users = {user for user, needs in self._needs.items() if key in needs}
            if users and users <= values.inactive:
                values.pop(key, None)
                values.inactive.add(key)

    def _keys_in_conditions(self) -> set[str]:
        keys: set[str] = set()
        for conditions in self.conditions.values():
            for condition in conditions:
                keys.update(self._inputs(condition, ()))
        return keys

    def _holds(self, constraint: Expression, values: _Values, where: _Where) -> bool:
        try:
            return bool(_evaluate(constraint, values, where))
        except Inactive:
            return True

    def _inputs(self, derived: Derived, where: _Where) -> list[str]:
        for name in derived.names:
            if name not in self._key_of_name:
                hint = did_you_mean(name, self._key_of_name) or " Add it to runner_args, hydra_args or variables."
                source = shorten(derived.source, 80)
                raise ConfigError(f"{source!r} uses {name!r}, which the sweep does not set.{hint}", where)
        return [self._key_of_name[name] for name in derived.names]

    def _needs_of(self, key: str) -> list[str]:
        entry = self.entries[key]
        rules = [*self.conditions.get(key, ()), *([entry] if isinstance(entry, Derived) else [])]
        return [needed for rule in rules for needed in self._inputs(rule, (self.owners[key],))]

    def _in_order(self) -> list[str]:
        try:
            return list(TopologicalSorter(self._needs).static_order())
        except CycleError as error:
            circle = error.args[1]
            message = f"values are derived from each other: {' -> '.join(circle)}. Fix or search one of them."
            raise ConfigError(message, (self.owners[circle[0]],)) from None

    def _fold_constants(self) -> None:
        """What depends on fixed values alone is the same in every run, that of the defaults too."""
        values = self._values({})
        for key in self._order:
            if values.knows(self._needs[key]):
                self._resolve(key, values)
        self.fixed = {key: values[key] for key in self.entries if key in values}
        self.dimensions = {key: entry for key, entry in self.dimensions.items() if key not in values.inactive}
        self._order = [key for key in self._order if key not in self.fixed]


def _evaluate(derived: Derived, values: _Values, where: _Where) -> Any:
    try:
        return derived.evaluate(values)
    except ExpressionError as error:
        raise ExpressionError(str(error), where) from None

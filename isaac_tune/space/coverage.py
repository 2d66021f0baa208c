"""Whether a space holds a configuration that came from another space."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.model import Params, canonical, is_number
from isaac_tune.space.dimensions import Choice, Dimension, Range
from isaac_tune.space.entries import SampleFrom
from isaac_tune.space.space import Space

_SAMPLES = 300
_MOST_LISTED_VALUES = 30


class Coverage:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._derived: dict[str, list[Params]] = {}

    def respelt(self, params: Params) -> Params:
        """The params in the space's order, and with the space's spelling of each number: 1 may be 1.0 there."""
        dimensions = self._space.dimensions
        return {key: _respelt(dimensions.get(key), params[key]) for key in self._space.entries if key in params}

    def holds(self, params: Params) -> bool:
        """A key that `params` lacks was left to the trainer's default, which is always allowed."""
        space = self._space
        point = {key: value for key, value in params.items() if key in space.dimensions}
        if not all(_is_value_of(space.dimensions[key], value) for key, value in point.items()):
            return False
        if params.keys() & (space.inactive_keys(point) - space.variables) or space.broken_constraint(params):
            return False
        derived = space.derive(point)
        for key in params.keys() - point.keys():
            if isinstance(space.entries[key], SampleFrom):
                continue
            possible = [derived[key]] if key in derived else self._possible_values(key, point)
            if not _is_among(params[key], possible):
                return False
        return True

    def _possible_values(self, key: str, point: Params) -> list[Any]:
        """What a derived value can be, beside the values that the configuration has, such as its variant."""
        known = canonical(point)
        if known not in self._derived:
            self._derived[known] = [self._space.derive(sample | point) for sample in self._samples]
        return [each[key] for each in self._derived[known] if key in each]

    @cached_property
    def _samples(self) -> list[Params]:
        """Half are corners of the space, where its extremes tend to lie."""
        rng, space = random.Random(0), self._space
        inner = [[rng.random() for _ in space.dimensions] for _ in range(_SAMPLES // 2)]
        corners = [[round(unit) for unit in units] for units in inner]
        return [space.point_from_unit(units) for units in inner + corners]


def in_terms_of(space: Space, values: Params) -> Params:
    """Those of another run's values that the space searches, under its own keys."""
    searched = {}
    for key, value in values.items():
        own_key = space.key_named(key) or space.key_named(plain_name(key))
        if own_key and own_key not in space.fixed:
            searched[own_key] = value
    return Coverage(space).respelt(searched)


def _respelt(dimension: Dimension | None, value: Any) -> Any:
    if dimension is None or not is_number(value):
        return value
    if isinstance(dimension, Choice):
        if dimension.index(value) is not None:
            return value
        for option in dimension.values:
            if is_number(option) and option == value:
                return option
        return value
    if dimension.integer or isinstance(dimension.round_to, int):
        return int(value) if value == int(value) else value
    return float(value)


def _is_value_of(dimension: Dimension, value: Any) -> bool:
    if not isinstance(dimension, Range):
        return dimension.index(value) is not None
    if not is_number(value):
        return False
    return math.isclose(dimension.nearest(value), value, abs_tol=(dimension.round_to or 0) / 2)


def _is_among(value: Any, possible: Sequence[Any]) -> bool:
    """Lists and dicts are compared item by item."""
    if is_number(value):
        return _is_among_numbers(value, list(filter(is_number, possible)))
    if not isinstance(value, list | dict):
        return canonical(value) in map(canonical, possible)
    alike = [each for each in possible if _has_same_shape(each, value)]
    if not alike:
        return False
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return all(_is_among(item, [each[place] for each in alike]) for place, item in items)


def _is_among_numbers(value: float, numbers: Sequence[float]) -> bool:
    """The value need only lie between the numbers, unless they are few."""
    if len(set(numbers)) <= _MOST_LISTED_VALUES:
        return any(math.isclose(number, value) for number in numbers)
    return math.isclose(min(max(value, min(numbers)), max(numbers)), value)


def _has_same_shape(other: Any, value: list[Any] | dict[Any, Any]) -> bool:
    if isinstance(value, list):
        return isinstance(other, list) and len(other) == len(value)
    return isinstance(other, dict) and other.keys() == value.keys()

"""Whether a space holds a configuration that came from another space."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from functools import cached_property
from typing import Any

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
        """In the space's order, and with its own spelling of a number: 1 may be 1.0 there."""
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


def _respelt(dimension: Dimension | None, value: Any) -> Any:
    if dimension is None or not is_number(value):
        return value
    if isinstance(dimension, Choice):
        if dimension.index(value) is not None:
            return value
        return next((option for option in dimension.values if is_number(option) and option == value), value)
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
    """A number need only lie between the possible ones, unless those are few. Lists and dicts go item by item."""
    if is_number(value):
        numbers = list(filter(is_number, possible))
        if not numbers:
            return False
        if len(set(numbers)) <= _MOST_LISTED_VALUES:
            return any(math.isclose(number, value) for number in numbers)
        return math.isclose(min(max(value, min(numbers)), max(numbers)), value)
    if isinstance(value, list):
        alike = [each for each in possible if isinstance(each, list) and len(each) == len(value)]
        return bool(alike) and all(_is_among(item, [each[at] for each in alike]) for at, item in enumerate(value))
    if isinstance(value, dict):
        similar = [each for each in possible if isinstance(each, dict) and each.keys() == value.keys()]
        return bool(similar) and all(_is_among(item, [each[key] for each in similar]) for key, item in value.items())
    return canonical(value) in map(canonical, possible)

"""A configuration that the user spells out: a starting point, or a hunch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_count, parse_number
from isaac_tune.model import Params, plain_value
from isaac_tune.space.dimensions import Choice, Dimension, Range
from isaac_tune.space.space import Space
from isaac_tune.text import did_you_mean


def given_point(space: Space, given: Mapping[str, Any]) -> Params:
    """A key that `given` lacks stays at the trainer's default, unless it is a choice of one. Raises `ConfigError`."""
    point = {key: dimension.at(0) for key, dimension in space.dimensions.items() if dimension.size == 1}
    searched = space.varied_keys
    for key, value in given.items():
        if key not in searched:
            raise ConfigError(f"{key!r} is not searched.{did_you_mean(key, searched) or ' Remove it.'}", (key,))
        point[key] = plain_value(value)
        if isinstance(dimension := space.dimensions.get(key), Range):
            point[key] = parse_count(point[key]) if dimension.integer else float(parse_number(point[key]))
        elif type(value) is int and _is_choice_of_floats(dimension):
            point[key] = float(value)
    params = space.derive(point | implied_choices(space, point))
    if broken := space.broken_constraint(params):
        raise ConfigError(f"this one breaks the constraint {broken!r}. Change one of them.")
    return params


def implied_choices(space: Space, point: Params) -> Params:
    """A value that exists under one option alone, as a rate under a fixed schedule, brings that option along."""
    implied = {}
    for key, dimension in space.dimensions.items():
        if key not in point and isinstance(dimension, Choice):
            options = [each for each in dimension.values if not space.inactive_keys(point | {key: each}) & point.keys()]
            if len(options) == 1:
                implied[key] = options[0]
    return implied


def _is_choice_of_floats(dimension: Dimension | None) -> bool:
    return isinstance(dimension, Choice) and all(isinstance(option, float) for option in dimension.values)

"""Configurations as points of the unit cube, in which distance means something."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from isaac_tune.model import Params, is_number
from isaac_tune.space.dimensions import Choice, Dimension
from isaac_tune.space.space import Space

_SCANNED_VALUES = 65


class SpaceEncoder:
    """A point has a coordinate for each dimension. Its features encode a choice without an order as one-hot."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._dimensions = {key: _in_order(dimension) for key, dimension in space.dimensions.items()}
        self.has_order = [
            not isinstance(each, Choice) or _is_ordered_choice(each) for each in space.dimensions.values()
        ]

    def point(self, units: np.ndarray) -> Params:
        pairs = zip(self._dimensions.items(), units, strict=True)
        return {key: dimension.from_unit(float(unit)) for (key, dimension), unit in pairs}

    def units(self, params: Mapping[str, Any], is_open: bool = False) -> np.ndarray:
        """NaN where the params have no value that can be placed. Only with `is_open` may a point leave the cube."""
        place = _open_unit if is_open else _unit
        units = []
        for key, dimension in self._dimensions.items():
            if key in params:
                units.append(place(dimension, params[key]))
            else:
                units.append(np.nan)
        return np.array(units)

    def without_inactive(self, pool: np.ndarray) -> np.ndarray:
        """NaN on each point's inactive axes, as for the runs that were tried: nothing differs along those."""
        if not self._space.conditions:
            return pool
        inactive = [self._space.inactive_keys(self.point(units)) for units in pool]
        return np.where([[key in keys for key in self._dimensions] for keys in inactive], np.nan, pool)

    def features(self, units: np.ndarray) -> np.ndarray:
        columns = []
        for column, dimension in zip(units.T, self._dimensions.values(), strict=True):
            if dimension.size < 64 and (isinstance(dimension, Choice) or not dimension.log):
                # Two coordinates with one value are one point.
                centres = (np.minimum(np.floor(column * dimension.size), dimension.size - 1) + 0.5) / dimension.size
                column = np.where(column > 1, column, centres)
            if isinstance(dimension, Choice) and not _is_ordered_choice(dimension) and dimension.size > 2:
                columns += [
                    0.5 * (np.floor(column * dimension.size) == index) for index in range(len(dimension.values))
                ]
            else:
                columns.append(np.where(np.isnan(column), 0.5, column))
        return np.stack(columns, axis=1)

    def invert(self, values: Mapping[str, Any], is_open: bool = False) -> np.ndarray:
        """The point whose params come closest to a trainer's own values, derived ones included."""
        units = self.units(values, is_open)
        if not values.keys() - self._dimensions.keys():
            return units
        hidden = np.flatnonzero(np.isnan(units))
        found = np.clip(np.nan_to_num(units, nan=0.5), 0, 1)
        for axis in [*hidden, *hidden]:
            trials = np.repeat(found[None], _SCANNED_VALUES, axis=0)
            trials[:, axis] = np.linspace(0, 1, _SCANNED_VALUES)
            misses = [_mismatch(self._space.derive(self.point(trial)), values) for trial in trials]
            if min(misses) < max(misses):  # otherwise nothing that is known depends on this axis
                units[axis] = found[axis] = np.median(trials[np.array(misses) == min(misses), axis])
        return units


def _in_order(dimension: Dimension) -> Dimension:
    """A choice of numbers is sorted, so that a near coordinate is a near value."""
    if isinstance(dimension, Choice) and _is_ordered_choice(dimension):
        return Choice(tuple(sorted(dimension.values)))
    return Choice(dimension.values) if isinstance(dimension, Choice) else dimension  # weights are for random draws


def _is_ordered_choice(dimension: Dimension) -> bool:
    return isinstance(dimension, Choice) and all(map(is_number, dimension.values))


def _unit(dimension: Dimension, value: Any) -> float:
    if not isinstance(dimension, Choice):
        return dimension.to_unit(value) if is_number(value) else np.nan
    index = dimension.index(value)
    if index is None and is_number(value) and _is_ordered_choice(dimension):
        index = int(np.argmin([abs(option - value) for option in dimension.values]))
    return np.nan if index is None else (index + 0.5) / dimension.size


def _open_unit(dimension: Dimension, value: Any) -> float:
    if not is_number(value):
        return _unit(dimension, value)
    if not isinstance(dimension, Choice):
        return dimension.to_open_unit(value)
    if _is_ordered_choice(dimension) and value < dimension.values[0]:
        return -0.5 / dimension.size
    if _is_ordered_choice(dimension) and value > dimension.values[-1]:
        return 1 + 0.5 / dimension.size
    return _unit(dimension, value)


def _mismatch(ours: Any, theirs: Any) -> float:
    if isinstance(ours, dict) and isinstance(theirs, Mapping):
        return sum(_mismatch(ours[key], theirs[key]) if key in ours else 1.0 for key in theirs)
    if isinstance(ours, list) and isinstance(theirs, list):
        pairs = list(zip(ours, theirs, strict=False))
        return abs(len(ours) - len(theirs)) + sum(_mismatch(*pair) for pair in pairs) / max(1, len(pairs))
    if is_number(ours) and is_number(theirs):
        return float(abs(ours - theirs) / (abs(ours) + abs(theirs) or 1))
    return float(ours != theirs)

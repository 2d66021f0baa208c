"""A sweep's parameters as its journal describes them, for whatever plots or exports them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from isaac_tune.model import canonical, is_number
from isaac_tune.report.edges import edge_of
from isaac_tune.space.dimensions import Choice, Dimension, Range
from isaac_tune.space.parts import Derived, Simple
from isaac_tune.store.state import SweepState
from isaac_tune.text import short_names

_MOST_INFERRED_CHOICES = 8


@dataclass(frozen=True)
class Parameter:
    key: str
    name: str
    """The key, as short as is unambiguous."""
    declared: Simple
    dimension: Dimension
    """Covers every value that a run had: a starting point may lie outside of what was declared."""
    is_conditional: bool = False

    @property
    def is_derived(self) -> bool:
        return isinstance(self.declared, Derived)

    @property
    def is_constant(self) -> bool:
        return isinstance(self.declared, Choice) and self.declared.size == self.dimension.size == 1

    @property
    def is_searched(self) -> bool:
        """Whether it varied by itself. A parameter that the user's code drew may have one value, yet be no constant."""
        return not self.is_derived and not (isinstance(self.dimension, Choice) and self.dimension.size < 2)

    def edge(self, value: Any) -> str | None:
        return edge_of(self.declared, value)


def parameters_of(state: SweepState) -> list[Parameter]:
    """The parameters that some run had a value for, in the sweep's own order."""
    space = state.sweep.space
    entries = space.entries
    seen: dict[str, list[Any]] = {key: [] for key in entries}
    for run in state.runs.values():
        for key, value in run.plan.params.items():
            seen.setdefault(key, []).append(value)
    names = short_names([key for key, values in seen.items() if values], among=space.varied_keys)
    declared = {key: entries.get(key, Choice(())) for key in names}
    optional = set(space.conditions)
    if optional:
        distinct_params = {run.plan.candidate: run.plan.params for run in state.runs.values()}
        for params in distinct_params.values():
            optional |= space.inactive_keys(params)
    return [
        Parameter(key, name, declared[key], _covering(declared[key], seen[key]), key in optional)
        for key, name in names.items()
    ]


def _covering(declared: Simple, values: list[Any]) -> Dimension:
    are_numbers, are_integers = all(map(is_number, values)), all(isinstance(value, int) for value in values)
    if isinstance(declared, Range) and are_numbers:
        low, high = min(declared.low, *values), max(declared.high, *values)
        return _range(low, high, declared.log and low * high > 0, declared.integer and are_integers)
    if not isinstance(declared, Choice) and are_numbers and len(set(values)) > _MOST_INFERRED_CHOICES:
        low, high = min(values), max(values)
        return _range(low, high, 0 < 100 * low < high, are_integers)
    options = [*(declared.values if isinstance(declared, Choice) else ()), *values]
    distinct = list({canonical(option): option for option in options}.values())
    return Choice(tuple(sorted(distinct) if all(map(is_number, distinct)) else distinct))


def _range(low: float, high: float, log: bool, integer: bool) -> Range:
    return Range(low, high, log, 1 if integer else None, integer)

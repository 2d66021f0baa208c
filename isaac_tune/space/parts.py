"""Entries that hold other entries, taken apart: each searched part gets a key of its own, such as `friction[1]`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from isaac_tune.arithmetic import Expression, ExpressionError
from isaac_tune.model import canonical, is_number
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import (
    VARIANT,
    Branches,
    Conditional,
    Entry,
    Fixed,
    Nested,
    PerVariant,
    SampleFrom,
    Scaled,
    Template,
)

Values = Mapping[str, Any]


class Inactive(Exception):
    """A value was asked for whose `when` does not hold."""


@dataclass(frozen=True)
class Assembled:
    """A value that is put together from the parts that `names` lists."""

    source: str
    names: Sequence[str]
    evaluate: Callable[[Values], Any]


Derived = Expression | Template | Assembled
Simple = Fixed | Choice | Range | SampleFrom | Derived


class Parts:
    def __init__(self, declared: Mapping[str, Entry]) -> None:
        self.entries: dict[str, Simple] = {}
        self.conditions: dict[str, list[Derived]] = {}
        self.owners: dict[str, str] = {}
        """For every key, the declared one that it is, or is part of."""
        for key, entry in declared.items():
            self._add(key, entry, [], owner=key)

    def _add(self, key: str, entry: Entry, conditions: list[Derived], owner: str) -> None:
        if isinstance(entry, Conditional):
            self._add(key, entry.entry, [*conditions, entry.when], owner)
            return
        simple: Simple
        if isinstance(entry, Nested):
            simple = self._nested(key, entry, conditions, owner)
        elif isinstance(entry, Branches):
            simple = self._branches(key, entry, conditions, owner)
        elif isinstance(entry, PerVariant):
            conditions = [*conditions, _is_set_by_variant(entry)]
            simple = self._per_variant(key, entry, conditions, owner)
        elif isinstance(entry, Scaled):
            factor = f"{key}[scale]"
            self._add(factor, entry.factor, conditions, owner)
            simple = Assembled(key, [factor], lambda values: _scale(entry.value, values[factor]))
        else:
            simple = entry
        self.entries[key] = simple
        self.owners[key] = owner
        if conditions:
            self.conditions[key] = conditions

    def _nested(self, key: str, entry: Nested, conditions: list[Derived], owner: str) -> Assembled:
        items: dict[Any, Entry] = dict(entry.items if isinstance(entry.items, Mapping) else enumerate(entry.items))
        part_keys = {place: f"{key}[{place}]" for place in items}
        for place, item in items.items():
            self._add(part_keys[place], item, conditions, owner)

        def assemble(values: Values) -> Any:
            active = {}
            for place, part_key in part_keys.items():
                with suppress(Inactive):
                    active[place] = values[part_key]
            return active if isinstance(entry.items, Mapping) else list(active.values())

        return Assembled(key, list(part_keys.values()), assemble)

    def _branches(self, key: str, entry: Branches, conditions: list[Derived], owner: str) -> Assembled:
        selector = f"{key}[choice]"
        option_keys = {_label(index, option): f"{key}[{index}]" for index, option in enumerate(entry.options)}
        self._add(selector, Choice(tuple(option_keys)), conditions, owner)
        for (label, option_key), option in zip(option_keys.items(), entry.options, strict=True):
            own_conditions = [] if isinstance(option, Fixed) else [*conditions, _is_chosen(selector, label)]
            self._add(option_key, option, own_conditions, owner)
        return Assembled(key, [selector, *option_keys.values()], lambda values: values[option_keys[values[selector]]])

    def _per_variant(self, key: str, entry: PerVariant, conditions: list[Derived], owner: str) -> Assembled:
        option_keys = {name: f"{key}[{name}]" for name in entry.options}
        for name, option in entry.options.items():
            own_conditions = [] if isinstance(option, Fixed) else [*conditions, _is_chosen(VARIANT, name)]
            self._add(option_keys[name], option, own_conditions, owner)
        return Assembled(key, [VARIANT, *option_keys.values()], lambda values: values[option_keys[values[VARIANT]]])


def _is_set_by_variant(entry: PerVariant) -> Assembled:
    return Assembled(VARIANT, [VARIANT], lambda values: values[VARIANT] in entry.options)


def _label(index: int, option: Entry) -> str:
    return canonical(option.value) if isinstance(option, Fixed) else f"option {index}"


def _is_chosen(selector: str, label: str) -> Assembled:
    return Assembled(label, [selector], lambda values: values[selector] == label)


def _scale(value: Any, factor: Any) -> Any:
    if not is_number(factor):
        raise ExpressionError(f"`by` must give a number, not {factor!r}.")
    if isinstance(value, dict):
        return {key: _scale(item, factor) for key, item in value.items()}
    if isinstance(value, list):
        return [_scale(item, factor) for item in value]
    return float(f"{value * factor:.8g}") if is_number(value) else value

"""The values that a run really trains with, from its arguments and its dump, and the overrides that reach no key.

Isaac Lab 3.0 takes a misspelt override in silence, and dumps it like any other.
"""

from __future__ import annotations

import contextlib
import json
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from isaac_tune.arithmetic import Expression, plain_name
from isaac_tune.text import did_you_mean, listing
from isaac_tune.trainers.arguments import Arguments

_SHORTEST_TO_SUSPECT = 5
_MOST_NAMES = 40


@dataclass(frozen=True)
class TrainerConfig:
    arguments: Arguments
    dump: Mapping[str, Any] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    """The sweep's own values for the run, by their keys."""

    def look_up(self, name: str) -> Any:
        """A flag comes before the dump, and the dump before an override. None if there is no such value."""
        flags = [name] if name.startswith("-") else [f"--{name}", f"--{name.replace('_', '-')}"]
        for flag in flags:
            if (text := self.arguments.value_of(flag)) is not None:
                return text
        with contextlib.suppress(KeyError):
            return self.dumped(name)
        if (text := self.arguments.value_of(name)) is not None:
            return text
        return next((value for key, value in self.values.items() if name in (key, plain_name(key))), None)

    def evaluate(self, alternatives: Sequence[str], **known: float | None) -> int | None:
        """As `number`, rounded down."""
        result = self.number(alternatives, **known)
        return None if result is None else math.floor(result + 1e-6)

    def number(self, alternatives: Sequence[str], **known: float | None) -> float | None:
        """The first of these expressions that has a value. Trainers write "no limit" as a negative number."""
        for expression in map(Expression, alternatives):
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                inputs = {name: float(self._value_of(name, known)) for name in expression.names}
                result = float(expression.evaluate(inputs))
                if math.isfinite(result) and min([result + 1e-6, *inputs.values()]) >= 0:
                    return result
        return None

    def _value_of(self, name: str, known: Mapping[str, Any]) -> Any:
        return known[name] if name in known else self.look_up(name)

    def dumped_values(self, keys: Mapping[str, str]) -> dict[str, Any] | None:
        """The values of those keys that the dump has, under the caller's names. None if there is no dump."""
        if not self.dump or not keys:
            return None
        values = {}
        for name, key in keys.items():
            with contextlib.suppress(KeyError, TypeError, ValueError):
                values[name] = json.loads(json.dumps(self.dumped(key)))
        return values

    def dumped(self, key: str) -> Any:
        """Raises `KeyError` if the dump has no such key."""
        return _dig(self.dump, key.lstrip("+~").split("."))


def checkable(config: TrainerConfig, sections: Collection[str], keys: Collection[str]) -> list[str]:
    """The keys that the dump must have.

    A key with + or ~ means what it says. A key below another override may exist only once that override is applied.
    """
    prefixes = tuple(f"{section}." for section in sections if section in config.dump)
    overridden_groups = tuple(f"{key.lstrip('+~')}." for key in keys)
    in_dumped_sections = [key for key in keys if key.startswith(prefixes)]
    return [key for key in in_dumped_sections if not key.startswith(overridden_groups)]


def key_problems(config: TrainerConfig, sections: Collection[str], keys: Collection[str]) -> Iterator[str]:
    """All that one run's dump can show, of the keys that it got and of those that it left out."""
    passed = {key.lstrip("+") for key in config.arguments.keys}
    keys = checkable(config, sections, keys)
    yield from missing_keys(config, [key for key in keys if key not in passed])
    yield from misspelt_keys(config, [key for key in keys if key in passed])


def missing_keys(config: TrainerConfig, keys: Collection[str]) -> Iterator[str]:
    """For keys that the run did not get: those that its dump lacks."""
    for key in keys:
        parts = key.split(".")
        try:
            config.dumped(key)
        except KeyError as error:
            depth = error.args[0]
            parent = config.dumped(".".join(parts[:depth]))
            names = []
            if isinstance(parent, dict):
                names = [str(name) for name in parent]
            hint = did_you_mean(parts[depth], names)
            is_group_missing = depth < len(parts) - 1  # such as a reward term
            if names and depth and (is_group_missing or not hint):
                hint += f" {'.'.join(parts[:depth])} has: {listing(names, _MOST_NAMES)}."
            yield _not_a_key(key, hint)


def misspelt_keys(config: TrainerConfig, keys: Collection[str]) -> Iterator[str]:
    """For keys that the run did get: those added at the end of their group, one slip away from a name in it."""
    for key in keys:
        group, _, name = key.rpartition(".")
        try:
            names = [str(other) for other in config.dumped(group).keys()]  # noqa: SIM118
        except (KeyError, AttributeError):
            continue
        is_added_last = name in names and all(f"{group}.{later}" in keys for later in names[names.index(name) :])
        untouched = [other for other in names if f"{group}.{other}" not in keys]
        meant = [other for other in untouched if _is_slip(name, other)]
        if is_added_last and meant:
            yield _not_a_key(key, did_you_mean(name, meant))


def _dig(tree: Any, path: Sequence[str]) -> Any:
    """The value at a path of keys and list indices. Raises `KeyError` with the depth at which there is none."""
    for depth, part in enumerate(path):
        if isinstance(tree, dict) and part in tree:
            tree = tree[part]
        elif isinstance(tree, list) and part.isdigit() and int(part) < len(tree):
            tree = tree[int(part)]
        else:
            raise KeyError(depth)
    return tree


def _is_slip(typed: str, real: str) -> bool:
    """One letter added, dropped, changed or swapped. Real names differ by a digit, or by a last letter as in vel_x."""
    if len(typed) < _SHORTEST_TO_SUSPECT:
        return False
    start = _shared_length(typed, real)
    end = _shared_length(typed[start:][::-1], real[start:][::-1])
    wrong, right = typed[start : len(typed) - end], real[start : len(real) - end]
    is_axis = len(wrong) == len(right) == 1 and re.search(rf"(^|_){re.escape(wrong)}(_|$)", typed)
    if is_axis or re.search(r"\d", wrong + right):
        return False
    is_swap = len(wrong) == 2 and wrong == right[::-1]
    return is_swap or max(len(wrong), len(right)) == 1


def _shared_length(one: str, other: str) -> int:
    shortest = min(len(one), len(other))
    for index in range(shortest):
        if one[index] != other[index]:
            return index
    return shortest


def _not_a_key(key: str, hint: str) -> str:
    return (
        f"{key} is not in the trainer's configuration, so it would change nothing.{hint} "
        f"If it is meant, add it to the task's configuration class; or, where that is a plain dict, write ++{key}."
    )

"""The values that a run really trains with: its arguments, and the configuration that it dumps."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from isaac_tune.arithmetic import Expression, plain_name
from isaac_tune.trainers.command import flag_value


def dig(tree: Any, path: Sequence[str]) -> Any:
    """The value at a path of keys and list indices. Raises `KeyError` with the depth at which there is none."""
    for depth, part in enumerate(path):
        if isinstance(tree, dict) and part in tree:
            tree = tree[part]
        elif isinstance(tree, list) and part.isdigit() and int(part) < len(tree):
            tree = tree[int(part)]
        else:
            raise KeyError(depth)
    return tree


@dataclass(frozen=True)
class TrainerConfig:
    argv: Sequence[str]
    dump: Mapping[str, Any] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    """The sweep's own values for the run, by their keys."""

    def look_up(self, name: str) -> Any:
        """A flag comes before the dump, and the dump before an override. None if there is no such value."""
        flags = [name] if name.startswith("-") else [f"--{name}", f"--{name.replace('_', '-')}"]
        for flag in flags:
            if (text := flag_value(self.argv, flag)) is not None:
                return text
        with contextlib.suppress(KeyError):
            return self.dumped(name)
        if (text := flag_value([word.lstrip("+") for word in self.argv if "=" in word], name)) is not None:
            return text
        return next((value for key, value in self.values.items() if name in (key, plain_name(key))), None)

    def evaluate(self, alternatives: Sequence[str], **known: float | None) -> int | None:
        """The first of these expressions that has a value. Trainers write "no limit" as a negative number."""
        for expression in map(Expression, alternatives):
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                inputs = {name: float(self._value_of(name, known)) for name in expression.names}
                result: int = math.floor(expression.evaluate(inputs) + 1e-6)
                if min([result, *inputs.values()]) >= 0:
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
        return dig(self.dump, key.lstrip("+~").split("."))

"""What a sweep can say of one key."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from isaac_tune.arithmetic import Expression, ExpressionError
from isaac_tune.model import RUN_DIR, Params
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.text import shorten

_NAME = r"[-+$]*[A-Za-z_][\w.\[\]-]*"
_FORMAT = r"\d{0,2}(?:\.\d{1,2})?[defg]"
_PLACEHOLDER = re.compile(
    rf"\{{(?P<escaped>\{{{_NAME}\}})\}}|(?<!\$)\{{(?P<name>{_NAME})(?::(?P<format>{_FORMAT}))?\}}"
)
VARIANT = "variant"
"""The variable that holds a variant's name."""


def placeholders(text: str) -> list[str]:
    return list(dict.fromkeys(match["name"] for match in _PLACEHOLDER.finditer(text) if match["name"]))


class Template:
    """Other braces stay as they are, so the text may be JSON or hold Hydra's `${...}`.

    >>> Template('{"lr": {lr:.0e}, "id": "{{id}}"}').evaluate({"lr": 0.001})
    '{"lr": 1e-03, "id": "{id}"}'
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.names = [name for name in placeholders(source) if f"{{{name}}}" != RUN_DIR]

    def evaluate(self, values: Mapping[str, Any]) -> str:
        def fill(match: re.Match[str]) -> str:
            if match[0] == RUN_DIR:  # it is filled in when the run starts
                return RUN_DIR
            return match["escaped"] or format(values[match["name"]], match["format"] or "")

        try:
            return _PLACEHOLDER.sub(fill, self.source)
        except (TypeError, ValueError) as error:
            raise ExpressionError(f"{shorten(self.source, 80)!r} cannot be filled in: {error}.") from None


@dataclass(frozen=True)
class SampleFrom:
    """A value that the user's own code draws. Given the other values and a seed, `draw` gives all drawn values."""

    draw: Callable[[Mapping[str, Any], int], Params]


@dataclass(frozen=True)
class Fixed:
    value: Any
    is_explicit: bool = field(default=False, compare=False)
    """Whether it was written as `{value: ...}`, and so is meant as it stands, whatever it looks like."""


@dataclass(frozen=True)
class Nested:
    """A list or a dict with something searched or derived in it."""

    items: Sequence[Entry] | Mapping[str, Entry]


@dataclass(frozen=True)
class Branches:
    """A choice of which some options are searched in turn."""

    options: Sequence[Entry]


@dataclass(frozen=True)
class Scaled:
    """Every number in a value, times one factor."""

    value: Any
    factor: Entry


@dataclass(frozen=True)
class PerVariant:
    """A key that some of the sweep's `variants` set. In the others it is not sent."""

    options: Mapping[str, Entry]


@dataclass(frozen=True)
class Conditional:
    entry: Entry
    when: Expression


Entry = (
    Fixed | Choice | Range | Expression | Template | SampleFrom | Nested | Branches | Scaled | PerVariant | Conditional
)

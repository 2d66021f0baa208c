"""What a sweep can say of one key."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from isaac_tune.arithmetic import Expression
from isaac_tune.model import Params
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.template import Template

VARIANT = "variant"
"""The variable that holds a variant's name."""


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

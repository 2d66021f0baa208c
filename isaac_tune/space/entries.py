"""What a sweep can say of one key."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from isaac_tune.arithmetic import Expression
from isaac_tune.model import Params
from isaac_tune.space.dimensions import Choice, Range


@dataclass(frozen=True)
class SampleFrom:
    """A value that the user's own code draws. Given the other values and a seed, `draw` gives all drawn values."""

    draw: Callable[[Mapping[str, Any], int], Params]


@dataclass(frozen=True)
class Fixed:
    value: Any


Entry = Fixed | Choice | Range | Expression | SampleFrom

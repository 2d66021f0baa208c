"""No checkpoint holds a curriculum, so a continued run trains on an easier task until that has caught up."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

_NEAR = 0.1
"""As a fraction of the way that a level had come."""


def levels_to_reach(first: Mapping[str, float], at_checkpoint: Mapping[str, float]) -> dict[str, list[float]]:
    """For each tag that had moved by more than noise: its first value, and the one to get back to."""
    levels = {}
    for tag, start in first.items():
        level = at_checkpoint.get(tag, math.nan)
        if abs(level - start) > _NEAR * max(abs(level), abs(start)):
            levels[tag] = [start, level]
    return levels


def is_back(levels: Sequence[float], value: float) -> bool:
    start, level = levels
    return (value - start) / (level - start) >= 1 - _NEAR

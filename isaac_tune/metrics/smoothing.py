"""A run's score with less luck in it, for comparing runs. It needs no NumPy, which `status` would have to load."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from isaac_tune.model import Curve

_STRETCHES = 10
_FADE = 0.6


def smoothed_score(score: float, values: Sequence[float]) -> float:
    """The score, drawn toward the level of the curve's later stretches.

    A jagged curve's last points are partly luck. That level lags, which would bias a reported score, but lags for every
    run. The score moves no further than the curve went both up and down of late, so a smooth curve keeps it; and no
    further than its usual move, so one collapse or blow-up is not taken for noise.
    """
    finite = list(filter(math.isfinite, values))
    if len(finite) < 3:
        return score
    levels = Curve(finite, finite).condensed(_STRETCHES).values
    moves = [later - earlier for earlier, later in pairwise(levels[-_STRETCHES // 2 - 1 :])]
    up, down = sum(move for move in moves if move > 0), -sum(move for move in moves if move < 0)
    slack = min(up, down, median(map(abs, moves)))
    weights = [_FADE**age for age in range(len(levels))]
    level = sum(weight * level for weight, level in zip(weights, reversed(levels), strict=True)) / sum(weights)
    drawn = min(max(level, score - slack), score + slack)
    return drawn if math.isfinite(drawn) else score

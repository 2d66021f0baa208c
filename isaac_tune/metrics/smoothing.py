"""A score, and a point of a curve, with less luck in them. It needs no NumPy, which `status` would have to load."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from isaac_tune.model import Curve, mean

_BINS = 10
_DECAY = 0.6
_WIDEST_HALF_WINDOW = 25


def smoothed_score(score: float, values: Sequence[float]) -> float:
    """The score, moved toward an exponential moving average of the curve over ten bins.

    A jagged curve's last points are partly luck. The average lags, which would bias a reported score, but it lags for
    every run. The move is clipped twice. It is no larger than what the curve went both up and down in its second half,
    so a smooth curve keeps its score. It is no larger than the median move, so one collapse is not taken for noise.
    """
    finite = list(filter(math.isfinite, values))
    if len(finite) < 3:
        return score
    levels = Curve(finite, finite).condensed(_BINS).values
    moves = [later - earlier for earlier, later in pairwise(levels[-_BINS // 2 - 1 :])]
    up = sum(move for move in moves if move > 0)
    down = -sum(move for move in moves if move < 0)
    limit = min(up, down, median(map(abs, moves)))
    weights = [_DECAY**age for age in range(len(levels))]
    level = sum(weight * level for weight, level in zip(weights, reversed(levels), strict=True)) / sum(weights)
    clipped = min(max(level, score - limit), score + limit)
    return clipped if math.isfinite(clipped) else score


def half_width(index: int) -> int:
    """How many points to each side of this one are averaged. It needs no length, which a trainer may not have."""
    return min(_WIDEST_HALF_WINDOW, max(2, index // 50))


def smoothed_at(values: Sequence[float], index: int) -> float:
    """A centred moving average, so that it does not lag, without its highest and lowest point, which may be spikes."""
    reach = min(half_width(index), index, len(values) - 1 - index)
    window = sorted(filter(math.isfinite, values[index - reach : index + reach + 1]))
    if len(window) > 2:
        window = window[1:-1]
    return mean(window) if window else math.nan

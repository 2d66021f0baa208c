"""95% intervals by Student's t, and ranks. Without NumPy, so that `status` need not load it."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from statistics import correlation, stdev


def t_quantile(dof: float) -> float:
    from scipy.special import stdtrit  # here, so that only a result with an interval waits for SciPy to load

    return float(stdtrit(dof, 0.975))


def mean_margin(values: Sequence[float]) -> float:
    """Half the width of the 95% interval of the mean."""
    return t_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))


def ranks(values: Sequence[float]) -> list[float]:
    """Each value's rank, counted from 0. Ties share their mean rank."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value) - 1) / 2 for value in values]


def rank_correlation(first: Sequence[float], second: Sequence[float]) -> float:
    """Spearman's correlation. 0 if either sequence is constant."""
    if len(set(first)) < 2 or len(set(second)) < 2:
        return 0.0
    return correlation(ranks(first), ranks(second))

"""95% confidence intervals by Student's t, each as the margin to either side. They need two or more values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import stdev


def t_quantile(dof: float) -> float:
    from scipy.special import stdtrit  # here, so that only a result with an interval waits for SciPy to load

    return float(stdtrit(dof, 0.975))


def mean_margin(values: Sequence[float]) -> float:
    return t_quantile(len(values) - 1) * _standard_error(values)


def difference_margin(first: Sequence[float], second: Sequence[float]) -> float:
    """Of the difference of two means, by Welch's method."""
    first_error, second_error = _standard_error(first), _standard_error(second)
    error = math.hypot(first_error, second_error)
    if not error:
        return 0.0
    dof = 1 / ((first_error / error) ** 4 / (len(first) - 1) + (second_error / error) ** 4 / (len(second) - 1))
    return t_quantile(dof) * error


def _standard_error(values: Sequence[float]) -> float:
    return stdev(values) / math.sqrt(len(values))

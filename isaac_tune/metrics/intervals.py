"""95% confidence intervals by Student's t, each as the margin to either side. They need two or more values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import stdev


def t_quantile(dof: float) -> float:
    from scipy.special import stdtrit  # here, so that only a result with an interval waits for SciPy to load

    return float(stdtrit(dof, 0.975))


def mean_margin(values: Sequence[float]) -> float:
    return t_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))

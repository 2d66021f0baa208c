"""The mean of several runs' learning curves, with its 95% band."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isaac_tune.metrics.intervals import t_quantile
from isaac_tune.model import STORED_CURVE_POINTS


@dataclass(frozen=True)
class Band:
    x: list[float]
    mean: list[float]
    margin: list[float]
    """Zero for a single run."""


def mean_band(curves: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Band | None:
    """Each curve is (x, values). It covers only what all have in common, or the mean would jump where one ends."""
    finite = []
    for x, values in curves:
        is_known = np.isfinite(values)
        if len(x) != len(values) or not is_known.any():
            return None
        finite.append((np.asarray(x)[is_known], np.asarray(values)[is_known]))
    first, last = max(x[0] for x, _ in finite), min(x[-1] for x, _ in finite)
    if first > last:
        return None
    grid = np.linspace(first, last, min(STORED_CURVE_POINTS, max(len(x) for x, _ in finite)))
    table = np.array([np.interp(grid, x, values) for x, values in finite])
    margin = np.zeros(len(grid))
    if len(table) > 1:
        margin = t_quantile(len(table) - 1) * table.std(axis=0, ddof=1) / np.sqrt(len(table))
    return Band(grid.tolist(), table.mean(axis=0).tolist(), margin.tolist())

"""How far to believe past runs: those of `learn_from`, which may have had other code or other values.

Runs of one setup stray from this sweep's truth together, by an offset and by a function of their own. How far is chosen
among a few levels, by how well each explains all runs. So a history that the sweep's own runs contradict washes out.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_LEVELS = np.array([[0.7, 3.0, 12.0], [1.0, 3.0, 12.0]])
_CHANCES = np.array([[0.6, 0.2, 0.2], [0.5, 0.25, 0.25]])
"""For a run with this sweep's code and values, and for any other. A level is in units of the model's own wiggle.

None is 0: old runs mostly share one seed, and so its luck.
"""
_OFFSET, _OWN_NOISE = 1.5, 0.5
_LOG_CHANCE_OF_AN_OUTLIER = -3.0
_HYPOTHESES = 100


@dataclass(frozen=True)
class Kinship:
    """Of the last rows of the evidence, which are the past runs."""

    groups: np.ndarray
    """Equal for runs with equal code and equal values outside the search."""
    is_foreign: np.ndarray
    """Whether either is not known to be this sweep's."""


class Doubt:
    def __init__(
        self, kinship: Kinship, signal: np.ndarray, similarity: np.ndarray, noise: np.ndarray, unit: float
    ) -> None:
        """`signal` is the model's covariance of the runs, and `similarity` that of a function with a variance of 1."""
        self._kinship = kinship
        self._signal = signal
        self._noise = np.diag(noise**2)
        self._past = slice(len(noise) - len(kinship.groups), None)
        self._row = kinship.is_foreign.astype(int)
        is_same_group = kinship.groups[:, None] == kinship.groups
        own_noise = _OWN_NOISE**2 * np.eye(len(kinship.groups))
        self._straying = unit**2 * (is_same_group * (_OFFSET**2 + similarity[self._past, self._past]) + own_noise)

    def noise_covariance(self, residuals: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """`residuals` has a column for each hypothesis. Levels are tried for all runs, each group, and each run."""
        residuals, scales = residuals[:, :_HYPOTHESES], scales[:_HYPOTHESES]
        levels = np.zeros(len(self._row), int)
        best = self._log_probability(levels, residuals, scales)
        for block in self._blocks():
            for level in range(_LEVELS.shape[1]):
                tried = np.where(block, level, levels)
                if (tried == levels).all():
                    continue
                probability = self._log_probability(tried, residuals, scales)
                if probability > best:
                    levels, best = tried, probability
        return self._covariance(levels)

    def _blocks(self) -> Iterator[np.ndarray]:
        groups = self._kinship.groups
        yield np.ones(len(groups), bool)
        yield from (groups == group for group in np.unique(groups))
        for run, group in enumerate(groups):
            if (groups == group).sum() > 2:
                yield np.arange(len(groups)) == run

    def _covariance(self, levels: np.ndarray) -> np.ndarray:
        sizes = _LEVELS[self._row, levels]
        covariance = self._noise.copy()
        covariance[self._past, self._past] += np.outer(sizes, sizes) * self._straying
        return covariance

    def _log_probability(self, levels: np.ndarray, residuals: np.ndarray, scales: np.ndarray) -> float:
        covariance = self._signal + self._covariance(levels)
        misfit = (residuals * np.linalg.solve(covariance, residuals)).sum(axis=0)
        fit = np.logaddexp.reduce(-misfit / scales**2 / 2 - len(residuals) * np.log(scales))
        return float(fit - np.linalg.slogdet(covariance)[1] / 2 + self._log_prior(levels))

    def _log_prior(self, levels: np.ndarray) -> float:
        total = 0.0
        for group in np.unique(self._kinship.groups):
            members = np.flatnonzero(self._kinship.groups == group)
            usual = np.bincount(levels[members]).argmax()
            total += np.log(_CHANCES[self._row[members[0]], usual])
            total += _LOG_CHANCE_OF_AN_OUTLIER * (levels[members] != usual).sum()
        return total

"""GP-UCB on rank scores, with a prior that favours the defaults and the starting points, as in piBO."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.search.samplers.gp import Kernel, fit_kernel, predict

_POOL = 200
_MOST_OBSERVATIONS = 160
_BEST_KEPT = 60
_MOST_FITTED = 80
_NEAR = 0.15


@dataclass(frozen=True)
class GpSettings:
    uses_surrogate: bool = True
    startup_runs: int = 6
    """How many configurations are drawn at random before the model is used."""
    ucb_beta: float = 1.0
    prior_weight: float = 8.0
    """How strongly the search keeps near the prior points. It fades with each run."""


class GpSampler:
    def __init__(self, encoder: SpaceEncoder, settings: GpSettings) -> None:
        self._encoder, self._settings = encoder, settings

    def propose(
        self, tried: np.ndarray, scores: np.ndarray, pending: np.ndarray, prior_points: Sequence[np.ndarray], seed: int
    ) -> Iterator[np.ndarray]:
        """Shares of each dimension, the most promising first. `tried` is in the order of launch."""
        rng, dimensions = np.random.default_rng(seed), tried.shape[1]
        near_priors = [_around(prior_point, rng, _POOL // len(prior_points) + 1, _NEAR) for prior_point in prior_points]
        anywhere = rng.random((_POOL, dimensions))
        if len(tried) < self._settings.startup_runs or not self._settings.uses_surrogate:
            leans = (
                prior_points
                and self._settings.prior_weight
                and (len(tried) + len(pending)) % 3 != 0
                and len(tried) < self._settings.startup_runs
            )
            return iter(rng.permutation(np.vstack(near_priors)) if leans else anywhere)
        near_best = [_around(tried[at], rng, _POOL // 8, _NEAR) for at in np.argsort(-scores, kind="stable")[:8]]
        pool = np.vstack([anywhere, *near_best, *near_priors])
        features = self._encoder.features
        kept = _kept(scores)
        mean, std = predict(
            self._kernel(tried, scores), features(tried[kept]), scores[kept], features(pending), features(pool)
        )
        acquisition = mean + self._settings.ucb_beta * std
        if prior_points:
            distance = np.min([np.nansum((pool - prior_point) ** 2, axis=1) for prior_point in prior_points], axis=0)
            acquisition -= self._settings.prior_weight / len(tried) * distance / np.sqrt(dimensions)
        return iter(pool[np.argsort(-acquisition)])

    def _kernel(self, tried: np.ndarray, scores: np.ndarray) -> Kernel:
        """Fitted to an even sample of the runs. That takes as long as several proposals, but keeps them stateless."""
        sample = np.unique(np.linspace(0, len(tried) - 1, _MOST_FITTED).round().astype(int))
        return fit_kernel(self._encoder.features(tried[sample]), scores[sample])


def _around(centre: np.ndarray, rng: np.random.Generator, count: int, spread: float) -> np.ndarray:
    """An axis on which the centre is not known is drawn anywhere, as is one in ten of the others."""
    shape = (count, len(centre))
    near = np.clip(centre + spread * rng.standard_normal(shape), 0, 1)
    return np.where(np.isnan(near) | (rng.random(shape) < 0.1), rng.random(shape), near)


def _kept(scores: np.ndarray) -> np.ndarray:
    """The best runs and the latest, so that a proposal costs no more in a long sweep."""
    best = np.argsort(-scores, kind="stable")[:_BEST_KEPT]
    others = np.setdiff1d(np.arange(len(scores)), best)
    return np.concatenate([best, others[-(_MOST_OBSERVATIONS - _BEST_KEPT) :]])

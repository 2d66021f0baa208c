"""Where `auto` looks next: near the defaults at first, then where the surrogate is hopeful."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from isaac_tune.search.auto.settings import Policy
from isaac_tune.search.samplers.encoding import Geometry
from isaac_tune.search.samplers.gp import Kernel, fit_kernel, predict

_POOL = 200
_MOST_OBSERVATIONS = 160
_BEST_KEPT = 60
_MOST_FITTED = 80
_NEAR = 0.15


class Sampler:
    def __init__(self, geometry: Geometry, policy: Policy) -> None:
        self._geometry, self._policy = geometry, policy

    def propose(
        self, tried: np.ndarray, scores: np.ndarray, pending: np.ndarray, anchors: Sequence[np.ndarray], seed: int
    ) -> Iterator[np.ndarray]:
        """Shares of each dimension, the most promising first. `tried` is in the order of launch."""
        chance, dimensions = np.random.default_rng(seed), tried.shape[1]
        near_anchors = [_around(anchor, chance, _POOL // len(anchors) + 1, _NEAR) for anchor in anchors]
        anywhere = chance.random((_POOL, dimensions))
        if len(tried) < self._policy.random_starts or not self._policy.uses_surrogate:
            leans = (
                anchors
                and self._policy.lean
                and (len(tried) + len(pending)) % 3 != 0
                and len(tried) < self._policy.random_starts
            )
            return iter(chance.permutation(np.vstack(near_anchors)) if leans else anywhere)
        near_best = [_around(tried[at], chance, _POOL // 8, _NEAR) for at in np.argsort(-scores, kind="stable")[:8]]
        pool = np.vstack([anywhere, *near_best, *near_anchors])
        features = self._geometry.features
        kept = _kept(scores)
        mean, doubt = predict(
            self._kernel(tried, scores), features(tried[kept]), scores[kept], features(pending), features(pool)
        )
        promise = mean + self._policy.exploration * doubt
        if anchors:
            distance = np.min([np.nansum((pool - anchor) ** 2, axis=1) for anchor in anchors], axis=0)
            promise -= self._policy.lean / len(tried) * distance / np.sqrt(dimensions)
        return iter(pool[np.argsort(-promise)])

    def _kernel(self, tried: np.ndarray, scores: np.ndarray) -> Kernel:
        """Fitted to an even sample of the runs. That takes as long as several proposals, but keeps them stateless."""
        sample = np.unique(np.linspace(0, len(tried) - 1, _MOST_FITTED).round().astype(int))
        return fit_kernel(self._geometry.features(tried[sample]), scores[sample])


def _around(centre: np.ndarray, chance: np.random.Generator, count: int, spread: float) -> np.ndarray:
    """An axis on which the centre is not known is drawn anywhere, as is one in ten of the others."""
    shape = (count, len(centre))
    near = np.clip(centre + spread * chance.standard_normal(shape), 0, 1)
    return np.where(np.isnan(near) | (chance.random(shape) < 0.1), chance.random(shape), near)


def _kept(scores: np.ndarray) -> np.ndarray:
    """The best runs and the latest, so that a proposal costs no more in a long sweep."""
    best = np.argsort(-scores, kind="stable")[:_BEST_KEPT]
    others = np.setdiff1d(np.arange(len(scores)), best)
    return np.concatenate([best, others[-(_MOST_OBSERVATIONS - _BEST_KEPT) :]])

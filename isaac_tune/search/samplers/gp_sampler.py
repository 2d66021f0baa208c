"""GP-UCB on rank scores, with a prior that favours given points, as in piBO."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.search.samplers.gp import Kernel, fit_kernel, predict
from isaac_tune.search.samplers.guidance import Guidance

_POOL = 200
_MOST_OBSERVATIONS = 160
_BEST_KEPT = 60
_MOST_FITTED = 80
_NEAR = 0.15
_DESIGN_SIZE = 4
_GUIDED_DRAWS = 30  # the best of more would be the same point each time


@dataclass(frozen=True)
class GpSettings:
    uses_surrogate: bool = True
    startup_runs: int = 6
    """How many configurations are drawn at random before the model is used."""
    design_width: float = 0.7
    """The middle part of each range that those cover. With many parameters, most points of the whole cube have some
    value near a bound, and one such value can spoil a run."""
    ucb_beta: float = 1.0
    prior_weight: float = 8.0
    """How strongly the search keeps near the prior points. It fades with each run."""


class GpSampler:
    def __init__(
        self, encoder: SpaceEncoder, settings: GpSettings, guidance: Guidance | None, design_seed: int
    ) -> None:
        self._design_seed = design_seed
        self._guidance = guidance
        self._encoder = encoder
        self._settings = settings

    def propose(
        self, tried: np.ndarray, scores: np.ndarray, pending: np.ndarray, prior_points: Sequence[np.ndarray], seed: int
    ) -> Iterator[np.ndarray]:
        """Points of the unit cube, the most promising first. `tried` is in the order of launch."""
        rng = np.random.default_rng(seed)
        near_priors = [_around(point, rng, _POOL // len(prior_points) + 1, _NEAR) for point in prior_points]
        anywhere = rng.random((_POOL, tried.shape[1]))

        if len(tried) < self._settings.startup_runs:
            if self._guidance and (len(tried) + len(pending)) % 2:
                some = anywhere[:_GUIDED_DRAWS]
                return iter(some[np.argsort(-self._guidance.bonus(some, tried, scores), kind="stable")])
            number = len(tried) + len(pending)
            if near_priors and self._settings.prior_weight and number % 3:
                return iter(rng.permutation(np.vstack(near_priors)))
            return chain([self._design_point(number, tried.shape[1])], anywhere)
        if not self._settings.uses_surrogate:
            return iter(anywhere)

        best = tried[np.argsort(-scores, kind="stable")[:8]]
        near_best = [_around(point, rng, _POOL // 8, _NEAR) for point in best]
        pool = np.vstack([anywhere, *near_best, *near_priors])
        active = self._encoder.without_inactive(pool)
        acquisition = self._ucb(active, tried, scores, pending)
        if self._guidance:
            acquisition += self._guidance.bonus(active, tried, scores)
        if prior_points:
            acquisition -= self._settings.prior_weight / len(tried) * _distance_to_nearest(active, prior_points)
        return iter(pool[np.argsort(-acquisition)])

    def _design_point(self, number: int, dimensions: int) -> np.ndarray:
        """Every few points form a Latin hypercube, so that even a few cover each range evenly."""
        design, index = divmod(number, _DESIGN_SIZE)
        rng = np.random.default_rng([self._design_seed, design])
        strata = rng.permuted(np.tile(np.arange(_DESIGN_SIZE), (dimensions, 1)), axis=1)
        units = (strata[:, index] + rng.random((_DESIGN_SIZE, dimensions))[index]) / _DESIGN_SIZE
        narrowed = 0.5 + self._settings.design_width * (units - 0.5)
        return np.asarray(np.where(self._encoder.has_order, narrowed, units))

    def _ucb(self, pool: np.ndarray, tried: np.ndarray, scores: np.ndarray, pending: np.ndarray) -> np.ndarray:
        """The upper confidence bound of each point of the pool."""
        features = self._encoder.features
        kept = _kept(scores)
        kernel = self._kernel(tried, scores)
        mean, std = predict(kernel, features(tried[kept]), scores[kept], features(pending), features(pool))
        return np.asarray(mean + self._settings.ucb_beta * std)

    def _kernel(self, tried: np.ndarray, scores: np.ndarray) -> Kernel:
        """Fitted to an even sample of the runs. That takes as long as several proposals, but keeps them stateless."""
        sample = np.unique(np.linspace(0, len(tried) - 1, _MOST_FITTED).round().astype(int))
        return fit_kernel(self._encoder.features(tried[sample]), scores[sample])


def _distance_to_nearest(pool: np.ndarray, points: Sequence[np.ndarray]) -> np.ndarray:
    """Squared, over the axes on which a point is known, and scaled to the cube's diagonal."""
    distances = [np.nansum((pool - point) ** 2, axis=1) for point in points]
    return np.asarray(np.min(distances, axis=0) / np.sqrt(pool.shape[1]))


def _around(centre: np.ndarray, rng: np.random.Generator, count: int, spread: float) -> np.ndarray:
    """An axis on which the centre is not known is drawn anywhere, as is one in ten of the others."""
    shape = (count, len(centre))
    near = np.clip(centre, 0, 1) + spread * rng.standard_normal(shape)
    near = 1 - np.abs(1 - np.abs(near))  # mirrored at the bounds; clipping would pile points on them
    return np.where(np.isnan(near) | (rng.random(shape) < 0.1), rng.random(shape), near)


def _kept(scores: np.ndarray) -> np.ndarray:
    """The best runs and the latest, so that a proposal costs no more in a long sweep."""
    best = np.argsort(-scores, kind="stable")[:_BEST_KEPT]
    others = np.setdiff1d(np.arange(len(scores)), best)
    return np.concatenate([best, others[-(_MOST_OBSERVATIONS - _BEST_KEPT) :]])

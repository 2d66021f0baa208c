"""A Bayesian model of how reward weights move each term and the metric. It gives draws, and knows no sweep.

A penalty acts by its *pressure*: its weight times its size, over what the task pays. A weight with no pressure changes
nothing, and the terms and the metric react ever more strongly as the pressure grows. The constants were fitted to
random runs of the eight tasks in scripts/rewards. They are only where the runs of a sweep start from.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from isaac_tune.search.rewards.doubt import Doubt, Kinship
from isaac_tune.search.rewards.settings import RewardSettings

DRAWS = 128
_HYPOTHESES = 2000
_WAVES = 96
_REACH = 1.2

Draws = Callable[["Points"], np.ndarray]
"""For each point (rows), the draws (columns) of a quantity."""


@dataclass(frozen=True)
class Points:
    """Configurations, one in each row."""

    weights: np.ndarray
    """The size of each term's weight."""
    others: np.ndarray
    """The other searched keys, each from 0 to 1."""


@dataclass(frozen=True)
class Roles:
    """What each term is for, and how large it is without its weight."""

    main: int
    """The term that pays for the task itself."""
    is_penalty: np.ndarray
    pay: np.ndarray
    """How much of what the task pays comes from it. 0 for a penalty, and for a term about falling."""
    final: np.ndarray
    early: np.ndarray
    """While the policy explored."""

    def pressures(self, points: Points, early_weight: float) -> np.ndarray:
        paid = points.weights @ self.pay
        sizes = (self.final + early_weight * self.early) * self.is_penalty
        return np.asarray(points.weights * sizes / np.maximum(paid, 1e-300)[:, None])

    def lesser_logs(self, points: Points) -> np.ndarray:
        """The logs of the weights that are no penalty's."""
        return np.asarray(np.log(np.maximum(points.weights[:, ~self.is_penalty], 1e-300)))


@dataclass(frozen=True)
class Observed:
    points: Points
    values: np.ndarray
    noise: np.ndarray
    """The standard deviation that each value has, at the usual level of noise."""
    kinship: Kinship | None = None


class Model:
    def __init__(self, roles: Roles, settings: RewardSettings, rng: np.random.Generator) -> None:
        self._roles = roles
        self._settings = settings
        self._rng = rng

    def log_of_term(self, observed: Observed, own: int | None, is_term: bool = True) -> Posterior:
        """`own` is the index of the term's weight, if it has one. A metric that is no term may move either way."""
        roles, settings = self._roles, self._settings
        is_own = np.arange(len(roles.final)) == own
        has_prior = settings.has_term_prior and is_term
        # Two elasticities for each weight: that of calming the exploration, and that of trading against the task.
        calming, calming_spread = np.where(is_own, 0.44, 0.13) * has_prior, np.where(is_own, 0.22, 0.17)
        trading, trading_spread = np.where(is_own, 0.95, 0.05) * has_prior, np.where(is_own, 0.25, 0.45)

        def inputs(points: Points) -> tuple[np.ndarray, np.ndarray]:
            exploring = roles.pressures(points, early_weight=0.9 * settings.uses_early_sizes)
            floor = 0.16 if settings.uses_early_sizes else 0.01
            return np.log(floor + exploring), np.log(0.4 + roles.pressures(points, early_weight=0))

        def mean(points: Points, _hypotheses: np.ndarray) -> np.ndarray:
            calm, trade = inputs(points)
            return np.asarray(-(calm @ calming + trade @ trading)[:, None])

        def slopes(points: Points) -> np.ndarray:
            calm, trade = inputs(points)
            strength = 0.25 * mean(points, np.zeros(1))
            columns = [calm * calming_spread, trade * trading_spread, strength, 0.03 * roles.lesser_logs(points)]
            return np.hstack([*(each * settings.learns_strengths for each in columns), 0.5 * points.others])

        def place(points: Points) -> np.ndarray:
            calm = inputs(points)[0] * np.where(is_own, 1.0, 0.75)
            return np.hstack([calm, 0.1 * roles.lesser_logs(points), 1.5 * points.others])

        return Posterior(observed, Prior(mean, slopes, place, level=5.0, wiggle=0.3, scale_spread=0.5), self._rng)

    def quality(self, observed: Observed, idle: float, bounded: list[int]) -> Posterior:
        """For a metric as a share of its best value so far. A robot that does nothing gets about `idle`.

        The terms that are `bounded` are taken to work against the task, or they would need no bound.
        """
        roles, settings, rng = self._roles, self._settings, self._rng
        count, terms = _HYPOTHESES if settings.learns_strengths else 1, len(roles.final)

        def around(median: float, spread: float, *shape: int) -> np.ndarray:
            return median * np.exp(spread * settings.learns_strengths * rng.normal(size=(count, *shape)))

        strengths = around(1.0, 0.5, terms)
        helps = rng.random((count, terms)) < settings.helper_chance * settings.learns_strengths
        helps[:, bounded] = False
        halving, steepness = around(0.35, 0.7), around(2.8, 0.5)
        height, floor = around(1.7, 0.6), np.minimum(around(idle, 0.5), 0.9)
        early_weight = 0.2 * settings.uses_early_sizes

        def mean(points: Points, chosen: np.ndarray) -> np.ndarray:
            if not settings.has_metric_prior:
                return np.full((len(points.weights), 1), 0.8)
            chosen = chosen % count
            pressures = roles.pressures(points, early_weight)
            against = pressures @ (strengths * ~helps)[chosen].T
            pressure = against / (1 + 1.5 * pressures @ (strengths * helps)[chosen].T)
            kept = 1 / (1 + np.minimum(pressure / halving[chosen], 1e6) ** steepness[chosen])
            return np.asarray(floor[chosen] + (height[chosen] - floor[chosen]) * kept)

        def slopes(points: Points) -> np.ndarray:
            return np.asarray(0.2 * points.others)

        def place(points: Points) -> np.ndarray:
            pressures = roles.pressures(points, early_weight)
            total = np.log(0.16 + pressures.sum(axis=1, keepdims=True))
            return np.hstack(
                [total, 0.5 * np.log(0.16 + pressures), 0.08 * roles.lesser_logs(points), 1.5 * points.others]
            )

        return Posterior(observed, Prior(mean, slopes, place, level=0.0, wiggle=0.25, scale_spread=0.6), rng)


@dataclass(frozen=True)
class Prior:
    """One of many hypotheses about the mean, plus a Gaussian process."""

    mean: Callable[[Points, np.ndarray], np.ndarray]
    """At each point (rows), under each of these hypotheses (columns)."""
    slopes: Callable[[Points], np.ndarray]
    """Features whose coefficients are standard normal."""
    place: Callable[[Points], np.ndarray]
    """Coordinates in which the rest is smooth over a distance of `_REACH`."""
    level: float
    wiggle: float
    """The standard deviations of an unknown constant, and of that rest."""
    scale_spread: float
    """Each hypothesis also scales the process and the noise, by a log-normal factor: some tasks are far noisier."""


class Posterior:
    """Hypotheses are drawn by their likelihood. The process has random Fourier features, so a draw is a function."""

    def __init__(self, observed: Observed, prior: Prior, rng: np.random.Generator) -> None:
        self._prior = prior
        self._origin = prior.slopes(observed.points).mean(axis=0)
        dimensions = prior.place(observed.points).shape[1]
        matern = np.sqrt(3 / rng.chisquare(3, _WAVES)) / _REACH
        self._frequencies = rng.normal(size=(dimensions, _WAVES)) * matern
        features = self._features(observed.points)
        signal = features @ features.T

        hypotheses = np.arange(_HYPOTHESES)
        scales = np.exp(prior.scale_spread * rng.normal(size=_HYPOTHESES))
        residuals = observed.values[:, None] - prior.mean(observed.points, hypotheses) + np.zeros(_HYPOTHESES)
        noise_covariance = np.diag(observed.noise**2)
        if observed.kinship:
            varying = features[:, 1:] / prior.wiggle
            doubt = Doubt(observed.kinship, signal, varying @ varying.T, observed.noise, prior.wiggle)
            noise_covariance = doubt.noise_covariance(residuals, scales)
        precision = np.linalg.inv(signal + noise_covariance)
        misfit = (residuals * (precision @ residuals)).sum(axis=0)
        free_values = len(observed.values) - bool(prior.level)  # an unknown constant explains one of them
        log_likelihood = -misfit / scales**2 / 2 - free_values * np.log(scales)
        likelihood = np.exp(log_likelihood - log_likelihood.max())
        self._chosen = rng.choice(hypotheses, DRAWS, p=likelihood / likelihood.sum())
        self.scales = scales[self._chosen]

        coefficients = self.scales * rng.normal(size=(features.shape[1], DRAWS))
        noise = self.scales * (np.linalg.cholesky(noise_covariance) @ rng.normal(size=(len(observed.values), DRAWS)))
        unexplained = residuals[:, self._chosen] - features @ coefficients - noise
        self._coefficients = coefficients + features.T @ (precision @ unexplained)

    def draws(self, points: Points) -> np.ndarray:
        return np.asarray(self._prior.mean(points, self._chosen) + self._features(points) @ self._coefficients)

    def _features(self, points: Points) -> np.ndarray:
        prior = self._prior
        angles = (prior.place(points) @ self._frequencies).astype(np.float32)
        waves = np.hstack([np.cos(angles), np.sin(angles)]) * prior.wiggle / np.sqrt(_WAVES)
        level = np.full((len(angles), 1), prior.level)
        return np.hstack([level, prior.slopes(points) - self._origin, waves])

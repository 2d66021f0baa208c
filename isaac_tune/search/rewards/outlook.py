"""What a configuration is likely to be worth: its metric, less what it would break of the bounds."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from isaac_tune.search.rewards.evidence import BoundEvidence, Evidence
from isaac_tune.search.rewards.model import DRAWS, Draws, Model, Observed, Points
from isaac_tune.search.rewards.settings import RewardSettings

_COST_OF_BREAKING = 3.0
"""A bound that is broken by 1% costs this many percent of the metric."""
_COST_OF_FAILING = 0.4
"""A pick that breaks a bound at all on its fresh seeds cannot win. That costs it a third of its worth."""
_COST_OF_CHANGE = (0.001, 0.005)
"""A tenfold change costs a penalty half a percent. It costs other weights more: less is known of what they do."""
_UNSEEN_SEED_NOISE = 0.12
"""The search's runs share one seed, so they cannot show all that a seed does to a term."""
_TERM_NOISE = 0.15
_METRIC_NOISE = 0.06
_USUAL_IDLE_SHARE = 0.3
_SMALLEST_RATIO = 0.05
_LEAST_SHARE_TO_MODEL = 0.01
_MOST_LEAD_OF_A_FOREIGN_RUN = 1.5
_UNKNOWN = 1e3
"""As noise, it makes a value count for nothing."""


class _Luck(NamedTuple):
    share: float
    """Of the noise between seeds, which a mean over several has."""
    unseen: float
    """Noise beyond what the runs have shown."""


_Excess = Callable[[Points, _Luck], np.ndarray]
"""Draws of how far a bound is broken, as a log or a share."""


class Outlook:
    def __init__(self, evidence: Evidence, tried: Points, settings: RewardSettings, rng: np.random.Generator) -> None:
        self._evidence = evidence
        self._tried = tried
        self._rng = rng
        self._model = Model(evidence.roles, settings, rng)
        self._kinship = evidence.past.kinship if evidence.past else None
        self._is_past = np.arange(len(evidence.params)) >= evidence.own_runs
        self._is_foreign = np.zeros(len(evidence.params), bool)
        if self._kinship:
            self._is_foreign[self._is_past] = self._kinship.is_foreign
        self._lived = evidence.survival / (evidence.survival.max() or 1.0)
        self._earned = self._earned_by_main_term()
        self._models_the_terms = evidence.is_metric_the_terms and np.nanmax(self._earned) > 0
        utilities = self._earned if self._models_the_terms else self._within_reach(evidence.utilities)
        self._is_unscored = self._is_past & np.isnan(utilities)
        self._health = self._shares_of_best(utilities)
        self._task = self._quality(self._health, evidence.roles.main if self._models_the_terms else None)
        self._metric = self._own_reward() if self._models_the_terms else self._task
        self._excesses = list(map(self._excess, evidence.bounds))

    def worth(self, points: Points, fresh_seeds: int = 0, must_pass: bool = False) -> np.ndarray:
        """Draws. With `fresh_seeds`, the bounds are judged on the mean of that many.

        With `must_pass`, it keeps a margin for all that a seed's luck can do, at some cost in the metric.
        """
        luck = _Luck(0.0, 0.0)
        if must_pass:
            luck = _Luck(math.sqrt(1 / fresh_seeds + 0.5), _UNSEEN_SEED_NOISE)  # the half is the search seed's own
        elif fresh_seeds:
            luck = _Luck(math.sqrt(1 / fresh_seeds), 0.0)
        broken = np.zeros((len(points.weights), DRAWS))
        for excess in self._excesses:
            broken += np.maximum(excess(points, luck), 0)
        cost = _COST_OF_BREAKING * broken + self._cost_of_change(points)
        if must_pass:
            cost += _COST_OF_FAILING * (broken > 0)
        metric = np.logaddexp(20 * self._metric(points), 0) / 20  # above 0, so that a broken bound never helps
        return np.asarray(metric * np.exp(-cost))

    def _cost_of_change(self, points: Points) -> np.ndarray:
        """A weight that matters to nothing that was measured stays as the task has it."""
        own = np.abs(self._evidence.own_weights)
        factors = np.clip(points.weights[:, own > 0] / own[own > 0], 1 / 30, 30)
        costs = np.where(self._evidence.roles.is_penalty, *_COST_OF_CHANGE)[own > 0]
        return np.asarray((np.log(factors) ** 2 @ costs)[:, None])

    def _earned_by_main_term(self) -> np.ndarray:
        """What the main term would have paid each run, under the task's own weight."""
        evidence = self._evidence
        earned = evidence.terms[:, evidence.roles.main] * evidence.own_weights[evidence.roles.main] * evidence.survival
        own = np.where(np.isnan(evidence.utilities), np.nan, np.nan_to_num(earned))
        return self._within_reach(np.where(self._is_past, earned, own))

    def _within_reach(self, utilities: np.ndarray) -> np.ndarray:
        """Runs that trained for longer, or under other code, must not make all of this sweep's look like failures."""
        ours, foreign = utilities[~self._is_foreign], utilities[self._is_foreign]
        if not (ours > 0).any() or not (foreign > 0).any():
            return utilities
        factor = min(1.0, _MOST_LEAD_OF_A_FOREIGN_RUN * np.nanmax(ours) / np.nanmax(foreign))
        return np.asarray(np.where(self._is_foreign, factor * utilities, utilities))

    def _own_reward(self) -> Draws:
        """The main term, less the penalties. The other bonuses are left out: a robot that stands still keeps them."""
        evidence, best = self._evidence, np.nanmax(self._earned)
        prices = evidence.own_weights / best
        sizes = prices * evidence.roles.final
        is_lesser = np.arange(len(prices)) != evidence.roles.main
        is_modelled = is_lesser & evidence.roles.is_penalty & (np.abs(sizes) > _LEAST_SHARE_TO_MODEL)
        penalties = [(prices[term], self._term(term)) for term in np.flatnonzero(is_modelled).tolist()]

        def draws(points: Points) -> np.ndarray:
            return np.asarray(self._task(points) + sum(price * np.exp(log(points)) for price, log in penalties))

        return draws

    def _shares_of_best(self, utilities: np.ndarray) -> np.ndarray:
        """From 0 for a run that failed, to 1."""
        best, worst = np.nanmax(utilities), np.nanmin(utilities)
        if best > 0 and worst > -best:
            shares = np.maximum(utilities, 0) / best
        elif best < 0:  # an error, which a robot that falls at once has no time to make
            shares = best / utilities * self._lived
        else:
            shares = 1 - (best - utilities) / (best - worst or 1.0)
        return np.asarray(np.nan_to_num(shares))

    def _quality(self, shares: np.ndarray, term: int | None) -> Draws:
        """Where a task is only just learnt, some seeds learn it and others do not."""
        luck = 0.35 * (1 - shares) * np.minimum(1, 0.3 + 2 * shares)
        noise = np.hypot(_METRIC_NOISE, luck) + 0.1 * ~self._evidence.is_whole
        idle = _USUAL_IDLE_SHARE
        if term is not None:  # an untrained robot shows what doing nothing earns
            untrained = self._evidence.roles.early[term] / (np.nanmax(self._evidence.terms[:, term]) or 1.0)
            idle = float(np.clip(untrained, 0.03, _USUAL_IDLE_SHARE))
        bounded = [bound.term for bound in self._evidence.bounds if bound.term is not None]
        observed = self._observed(np.where(self._is_unscored, np.nan, shares), noise)
        return self._model.quality(observed, idle, bounded).draws

    def _term(self, term: int) -> Draws:
        values = np.abs(self._evidence.terms[:, term])
        logs = np.log(np.maximum(values, _SMALLEST_RATIO * self._evidence.roles.final[term]))
        return self._model.log_of_term(self._observed(logs, self._noise_of_terms()), term).draws

    def _noise_of_terms(self) -> np.ndarray:
        """A robot that fell, or did not do the task, tells little of the terms of one that does."""
        health = np.where(self._is_unscored, 0.5, self._health)
        sickness = np.hypot(0.75 * (1 - health) ** 2, 3 * (1 - self._lived))
        return np.asarray(np.hypot(_TERM_NOISE, sickness) + 0.5 * ~self._evidence.is_whole)

    def _observed(self, values: np.ndarray, noise: np.ndarray) -> Observed:
        return Observed(self._tried, np.nan_to_num(values), np.where(np.isnan(values), _UNKNOWN, noise), self._kinship)

    def _excess(self, bound: BoundEvidence) -> _Excess:
        side = 1 if bound.is_upper else -1
        is_ratio = np.nanmin(bound.limits) > 0 and np.nanmin(bound.values) >= 0
        is_penalty = bound.term is not None and self._evidence.roles.is_penalty[bound.term]
        if bound.term is not None and self._evidence.roles.pay[bound.term] and not bound.is_upper:
            return self._shortfall_of_bonus(bound)
        size, noise = 1.0, self._noise_of_terms()
        if bound.is_about_survival and is_ratio:
            size, noise = 0.2, _TERM_NOISE + 5 * (1 - self._lived) + 1.0 * ~self._evidence.is_whole
            values = (bound.values / bound.limits - 1) / size
        elif is_ratio:
            values = np.log(np.maximum(bound.values / bound.limits, _SMALLEST_RATIO))
        else:
            unit = max(np.nanmax(np.abs(bound.limits)), np.nanstd(bound.values)) or 1.0
            values = (bound.values - bound.limits) / unit
        posterior = self._model.log_of_term(self._observed(values, noise), bound.term, is_term=bool(is_penalty))
        normal = self._rng.normal(size=DRAWS)

        def excess(points: Points, luck: _Luck) -> np.ndarray:
            seed_noise = np.hypot(_TERM_NOISE * posterior.scales, luck.unseen) * normal
            return np.asarray(side * size * (posterior.draws(points) + luck.share * seed_noise))

        return excess

    def _shortfall_of_bonus(self, bound: BoundEvidence) -> _Excess:
        best, limit = np.nanmax(bound.values), np.nanmax(bound.limits)
        if best <= 0 or limit <= 0:
            return lambda points, _luck: np.zeros((len(points.weights), DRAWS))
        is_modelled = self._models_the_terms and bound.term == self._evidence.roles.main
        shares = np.nan_to_num(np.maximum(bound.values, 0) / best)
        quality = self._task if is_modelled else self._quality(shares, bound.term)
        return lambda points, _luck: np.log(limit / best / np.maximum(quality(points), _SMALLEST_RATIO))

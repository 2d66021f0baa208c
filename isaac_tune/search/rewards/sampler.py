"""Proposes reward weights: to learn from, or to confirm."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from isaac_tune.arithmetic import plain_name
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.history import History
from isaac_tune.history.ranking import confirming_runs
from isaac_tune.model import Params, PastRun, is_number
from isaac_tune.search.interfaces import Proposal, Sampler
from isaac_tune.search.proposals import Seeds, SeenConfigs, first_new
from isaac_tune.search.rewards.evidence import Evidence, evidence_of, guessed_evidence
from isaac_tune.search.rewards.model import Points
from isaac_tune.search.rewards.outlook import Outlook
from isaac_tune.search.rewards.settings import RewardSettings
from isaac_tune.search.samplers.encoding import SpaceEncoder

_POOL = 120
_STEPS = (0.25, 0.12, 0.05)
"""Each round of the optimiser looks this far around the best points of the round before, in the unit cube."""
_KEPT = 6
_TIE_BREAK = 1e-3
_EDGE = 1e-4
"""A range may end at 0, where a term is not measured."""


class RewardSampler(Sampler):
    def __init__(
        self,
        sweep: ResolvedSweep,
        seeds: Seeds,
        settings: RewardSettings,
        before_evidence: Sampler,
        past_runs: Sequence[PastRun],
    ) -> None:
        """`before_evidence` proposes while neither the terms nor the task's own weights are known."""
        self._sweep = sweep
        self._seeds = seeds
        self._settings = settings
        self._before_evidence = before_evidence
        self._past_runs = past_runs
        self._seen = SeenConfigs(sweep.identity)

    def prepare(self, history: History) -> Proposal:
        search = self._search(history)
        if search is None:
            return self._before_evidence.prepare(history)
        return partial(search.most_promising, [run.plan.params for run in history.running], self._seen)

    def prepare_pick(self, history: History, seeds: int, must_pass: bool) -> Proposal:
        """For the configuration to confirm on that many fresh seeds. It may be one that has run."""
        search = self._search(history)
        assert search
        open_to_confirm = []
        for candidate in history.candidates.values():
            is_sound = not candidate.is_outside and not history.scores.failures(candidate.runs)
            is_refuted = bool(confirming_runs(candidate) and history.scores.violation(candidate.runs))
            if candidate.params and is_sound and not is_refuted:
                open_to_confirm.append(candidate.params)
        return partial(search.likeliest_best, open_to_confirm, self._seen, seeds, must_pass)

    def _search(self, history: History) -> _Search | None:
        self._seen.catch_up(history)
        evidence, own_weights = evidence_of(history, self._past_runs), history.own_weights()
        if evidence is None and own_weights and any(own_weights.values()):
            evidence = guessed_evidence(history, own_weights)
        if evidence is None:
            return None
        defaults = history.defaults
        dumped = defaults.runs[0].dumped if defaults and defaults.runs else None
        number = len(history.candidates)
        return _Search(self._sweep, evidence, dumped or {}, self._settings, self._seeds.for_proposal(number), number)


class _Search:
    """One proposal's work. It holds nothing of the history, so that it may run in another thread."""

    def __init__(
        self,
        sweep: ResolvedSweep,
        evidence: Evidence,
        dumped: Mapping[str, object],
        settings: RewardSettings,
        seed: int,
        number: int,
    ) -> None:
        self._space = sweep.space
        self._encoder = SpaceEncoder(sweep.space)
        self._evidence = evidence
        self._settings = settings
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._round_robin = sweep.space.round_robin_point(number)
        key_of = {plain_name(key): key for key in sweep.weight_keys}
        self._weight_keys = [key_of.get(key or "") for key in evidence.keys]
        own = {key: weight for key, weight in zip(self._weight_keys, evidence.own_weights, strict=True) if key}
        self._default_units = self._encoder.invert({**dumped, **own})
        self._is_weight = np.array([self._space.owners[key] in own for key in self._space.dimensions])

    def most_promising(self, pending: Sequence[Params], seen: SeenConfigs) -> Params | None:
        """By its expected improvement on the sweep's runs, those in flight included. A past run may mislead."""
        outlook, tried = self._outlook(), self._evidence.params
        known = outlook.worth(self._points_of([*tried, *pending]))
        own = np.delete(known, slice(self._evidence.own_runs, len(tried)), axis=0)
        best = own.max(axis=0, initial=0.0)

        def improvement(points: Points) -> np.ndarray:
            worth = outlook.worth(points)
            return np.asarray(np.maximum(worth - best, 0).mean(axis=1) + _TIE_BREAK * worth.mean(axis=1))

        starts = [tried[index] for index in np.argsort(-known[: len(tried)].mean(axis=1))]
        return first_new(self._space, self._best_first(improvement, starts), seen, self._seed, tries=None)

    def likeliest_best(self, tried: Sequence[Params], seen: SeenConfigs, seeds: int, must_pass: bool) -> Params | None:
        outlook = self._outlook()

        def worth(points: Points) -> np.ndarray:
            return np.asarray(outlook.worth(points, seeds, must_pass).mean(axis=1))

        options = list(tried)
        if options:
            options = [options[index] for index in np.argsort(-worth(self._points_of(options)))]
        if self._settings.picks_new_point or not options:
            new = first_new(self._space, self._best_first(worth, options), seen, self._seed, tries=None)
            options = [*options[:1], *filter(None, [new])]
        return options[int(np.argmax(worth(self._points_of(options))))] if options else None

    def _outlook(self) -> Outlook:
        evidence = self._evidence
        tried = self._points_of(evidence.params)
        if evidence.past:
            tried.weights[evidence.own_runs :] = self._sizes(evidence.past.weights)
        return Outlook(evidence, tried, self._settings, self._rng)

    def _best_first(self, merit: Callable[[Points], np.ndarray], starts: Sequence[Params]) -> Iterator[Params]:
        """Points of the space, by a random search that narrows in on the best."""
        rng, dimensions = self._rng, len(self._space.dimensions)
        centres = np.nan_to_num([self._units_of(params) for params in [*starts[:3], {}]], nan=0.5)
        pool = rng.random((_POOL // 2, dimensions))
        for step in _STEPS:
            moves = step * rng.normal(size=(_POOL, dimensions)) * (rng.random((_POOL, dimensions)) < 0.7)
            near = centres[rng.integers(len(centres), size=_POOL)] + moves
            pool, configurations = self._allowed(np.vstack([pool, near]).clip(_EDGE, 1 - _EDGE))
            if not configurations:
                return iter(())
            ordered = pool[np.argsort(-merit(self._points(configurations, pool)), kind="stable")]
            pool = centres = ordered[:_KEPT]
        return (self._point(units) for units in ordered)

    def _allowed(self, pool: np.ndarray) -> tuple[np.ndarray, list[Params]]:
        """A weight keeps the sign that the task gives it: with the other sign, its term would have another role."""
        configured = [self._space.configure(self._point(units)) for units in pool]
        rows = [row for row, params in enumerate(configured) if params is not None]
        weights = self._weights([configured[row] or {} for row in rows])
        kept = np.compress((weights * self._evidence.own_weights >= 0).all(axis=1), rows).astype(int)
        return pool[kept], [configured[row] or {} for row in kept]

    def _point(self, units: np.ndarray) -> Params:
        return self._encoder.point(units) | self._round_robin

    def _units_of(self, params: Params) -> np.ndarray:
        units = self._encoder.units(params, is_open=True)
        return np.where(np.isnan(units), self._default_units, units)

    def _points_of(self, configurations: Sequence[Params]) -> Points:
        return self._points(configurations, np.array([self._units_of(params) for params in configurations]))

    def _weights(self, configurations: Sequence[Params]) -> np.ndarray:
        weights = np.tile(self._evidence.own_weights, (len(configurations), 1))
        for term, key in enumerate(self._weight_keys):
            for row, params in enumerate(configurations):
                if key and is_number(params.get(key)):
                    weights[row, term] = params[key]
        return weights

    def _sizes(self, weights: np.ndarray) -> np.ndarray:
        return np.where(weights * self._evidence.own_weights < 0, 0.0, np.abs(weights))

    def _points(self, configurations: Sequence[Params], units: np.ndarray) -> Points:
        sizes = self._sizes(self._weights(configurations))
        if self._is_weight.all():
            return Points(sizes, np.zeros((len(units), 0)))
        active = self._encoder.without_inactive(np.clip(np.nan_to_num(units, nan=0.5), 0, 1))
        return Points(sizes, self._encoder.features(np.where(self._is_weight, 0.5, active)))

"""Proposals from Optuna's TPE. The study is rebuilt from the sweep's state each time, so there is nothing to save."""

from __future__ import annotations

import random
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from isaac_tune.model import Params, is_number
from isaac_tune.space.dimensions import Choice, Dimension
from isaac_tune.space.space import Space

_MOST_OBSERVATIONS = 200
_BEST_KEPT = 50
_NEAR_AN_END = 0.25

Observation = tuple[Params, float | None]
"""A point and its merit; None for a point that failed."""


def propose_by_tpe(
    space: Space, observed: Sequence[Observation], pending: Sequence[Params], seed: int
) -> Iterator[Params]:
    """Points to try, without end. The caller skips those that are forbidden or taken."""
    distributions = {key: _distribution(dimension) for key, dimension in space.dimensions.items()}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    encoded = [(_encode(space, point), utility) for point, utility in _thinned(observed, seed)]
    has_gaps = bool(space.conditions) or any(len(params) < len(distributions) for params, _ in encoded)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, group=has_gaps, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)

    def add(params: Params, **outcome: Any) -> None:
        if params:
            active = {key: distributions[key] for key in params}
            study.add_trial(create_trial(params=params, distributions=active, **outcome))

    for params, utility in encoded:
        # TPE ignores failed trials, but ranks a pruned one without values below all others.
        add(params, value=utility, state=TrialState.PRUNED if utility is None else TrialState.COMPLETE)
    for point in pending:
        add(_encode(space, point), state=TrialState.RUNNING)
    while True:
        asked = study.ask(distributions).params
        yield {key: _decode(dimension, asked[key]) for key, dimension in space.dimensions.items()}


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(range(len(dimension.values)))
    return FloatDistribution(0, 1)


def _decode(dimension: Dimension, encoded: Any) -> Any:
    if isinstance(dimension, Choice):
        return dimension.at(encoded)
    return dimension.from_unit(encoded)


def _encode(space: Space, point: Params) -> Params:
    """Values that have no place are left out. A value from just outside of a range counts as that end of it."""
    inactive = space.inactive_keys(point) if space.conditions else set()
    encoded: Params = {}
    for key, dimension in space.dimensions.items():
        if key in inactive or key not in point:
            continue
        value = point[key]
        if isinstance(dimension, Choice):
            if (index := dimension.index(value)) is not None:
                encoded[key] = index
        elif is_number(value) and -_NEAR_AN_END <= dimension.to_open_unit(value) <= 1 + _NEAR_AN_END:
            encoded[key] = dimension.to_unit(value)
    return encoded


def _thinned(observed: Sequence[Observation], seed: int) -> Sequence[Observation]:
    """The best observations and a sample of the rest, so that a proposal costs no more in a long sweep."""
    if len(observed) <= _MOST_OBSERVATIONS:
        return observed
    ranked = sorted(
        range(len(observed)), key=lambda at: (observed[at][1] is not None, observed[at][1] or 0), reverse=True
    )
    kept = ranked[:_BEST_KEPT] + random.Random(seed).sample(ranked[_BEST_KEPT:], _MOST_OBSERVATIONS - _BEST_KEPT)
    return [observed[at] for at in sorted(kept)]  # TPE weighs trials by their age

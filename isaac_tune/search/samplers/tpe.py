"""Proposals from Optuna's TPE. The study is rebuilt from the sweep's state each time, so there is nothing to save."""

from __future__ import annotations

import random
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from isaac_tune.model import Params
from isaac_tune.space.dimensions import Choice
from isaac_tune.space.space import Space

_MOST_OBSERVATIONS = 200
_BEST_KEPT = 50

Observation = tuple[Params, float | None]
"""A point and its merit; None for a point that failed."""


def propose_by_tpe(
    space: Space, observed: Sequence[Observation], pending: Sequence[Params], seed: int
) -> Iterator[Params]:
    """Points to try, without end. The caller skips those that are forbidden or taken."""
    distributions: dict[str, BaseDistribution] = {
        key: CategoricalDistribution(range(len(dimension.values)))
        if isinstance(dimension, Choice)
        else FloatDistribution(0, 1)
        for key, dimension in space.dimensions.items()
    }
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        sampler = optuna.samplers.TPESampler(
            seed=seed, multivariate=True, group=bool(space.conditions), constant_liar=True
        )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)

    def add(point: Params, **outcome: Any) -> None:
        if (params := _encode(space, point)) is not None:
            active = {key: distributions[key] for key in params}
            study.add_trial(create_trial(params=params, distributions=active, **outcome))

    for point, utility in _thinned(observed, seed):
        # TPE ignores failed trials, but ranks a pruned one without values below all others.
        add(point, value=utility, state=TrialState.PRUNED if utility is None else TrialState.COMPLETE)
    for point in pending:
        add(point, state=TrialState.RUNNING)
    while True:
        asked = study.ask(distributions).params
        yield {
            key: dimension.at(asked[key]) if isinstance(dimension, Choice) else dimension.from_unit(asked[key])
            for key, dimension in space.dimensions.items()
        }


def _encode(space: Space, point: Params) -> dict[str, Any] | None:
    inactive = space.inactive_keys(point) if space.conditions else set()
    if not space.dimensions.keys() - inactive <= point.keys():
        return None
    encoded = {
        key: dimension.index(point[key]) if isinstance(dimension, Choice) else dimension.to_unit(point[key])
        for key, dimension in space.dimensions.items()
        if key not in inactive
    }
    return None if None in encoded.values() else encoded


def _thinned(observed: Sequence[Observation], seed: int) -> Sequence[Observation]:
    """The best observations and a sample of the rest, so that a proposal costs no more in a long sweep."""
    if len(observed) <= _MOST_OBSERVATIONS:
        return observed
    ranked = sorted(
        range(len(observed)), key=lambda at: (observed[at][1] is not None, observed[at][1] or 0), reverse=True
    )
    kept = ranked[:_BEST_KEPT] + random.Random(seed).sample(ranked[_BEST_KEPT:], _MOST_OBSERVATIONS - _BEST_KEPT)
    return [observed[at] for at in sorted(kept)]  # TPE weighs trials by their age

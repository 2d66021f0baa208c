"""A sweep's parameters and runs as Optuna's distributions and trials."""

from __future__ import annotations

from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, create_trial

from isaac_tune.model import Params, canonical, is_number
from isaac_tune.report.parameters import Parameter
from isaac_tune.space.dimensions import Choice


class OptunaSpace:
    """Parameters in Optuna's terms, where a choice can only be of plain values that differ by `==`."""

    def __init__(self, parameters: list[Parameter]) -> None:
        self._distributions: dict[str, BaseDistribution] = {}
        self._as_json: set[str] = set()
        for parameter in parameters:
            key, dimension = parameter.key, parameter.dimension
            if isinstance(dimension, Choice):
                values = dimension.values
                are_distinct_numbers = all(map(is_number, values)) and len(set(values)) == len(values)
                are_texts = all(isinstance(value, str) for value in values)
                if not (are_distinct_numbers or are_texts):
                    self._as_json.add(key)
                self._distributions[key] = CategoricalDistribution([self._plain(key, value) for value in values])
            elif dimension.integer:
                self._distributions[key] = IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
            else:
                self._distributions[key] = FloatDistribution(dimension.low, dimension.high, log=dimension.log)

    def trial(self, params: Params, **details: Any) -> FrozenTrial:
        known = {key: distribution for key, distribution in self._distributions.items() if key in params}
        return create_trial(
            params={key: self._plain(key, params[key]) for key in known}, distributions=known, **details
        )

    def _plain(self, key: str, value: Any) -> Any:
        return canonical(value) if key in self._as_json else value

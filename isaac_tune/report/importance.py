"""Which parameters set the best configurations apart from the rest, by Optuna's PED-ANOVA."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from isaac_tune.history.history import History
from isaac_tune.model import mean
from isaac_tune.report.optuna_space import OptunaSpace
from isaac_tune.report.parameters import Parameter
from isaac_tune.text import count

_FEWEST_CONFIGURATIONS = 6
_FEWEST_GOOD = 2
_GOOD_FRACTION = 0.25
_TRUSTED_FROM = 30
_TRUSTED_FOR_EACH_PARAMETER = 10


@dataclass(frozen=True)
class Importance:
    importances: dict[str, float]
    """By key, the largest first. They add up to 1; empty where nothing can be said."""
    caution: str | None


def importance_of(history: History, parameters: list[Parameter]) -> Importance:
    """Only ranks count, so a configuration that was stopped or failed takes part too: as one of the worst."""
    searched = [parameter for parameter in parameters if parameter.is_searched and not parameter.is_conditional]
    if len(searched) < 2:
        return Importance({}, "Importance compares parameters, and fewer than two were searched.")
    tried = [
        (candidate.params, mean(utilities) if (utilities := history.utilities(candidate.runs)) else None)
        for candidate in history.candidates.values()
        if any(run.result for run in candidate.runs) and all(each.key in candidate.params for each in searched)
    ]
    known_utilities = [utility for _, utility in tried if utility is not None]
    if len(tried) < _FEWEST_CONFIGURATIONS or len(known_utilities) < _FEWEST_GOOD:
        return Importance(
            {},
            f"Too few runs: it takes {_FEWEST_CONFIGURATIONS} configurations, {_FEWEST_GOOD} of them completed.",
        )
    worst = min(known_utilities) - abs(min(known_utilities)) - 1
    ranked = sorted(
        ((params, worst if utility is None else utility) for params, utility in tried), key=lambda pair: -pair[1]
    )
    good = min(len(known_utilities), max(_FEWEST_GOOD, round(_GOOD_FRACTION * len(tried))))
    if ranked[good - 1][1] == ranked[-1][1]:
        return Importance({}, "Too many configurations scored the same to tell which parameter matters.")

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, space = optuna.create_study(direction="maximize"), OptunaSpace(searched)
    study.add_trials(space.trial(params, value=utility) for params, utility in ranked)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        evaluator = PedAnovaImportanceEvaluator(target_quantile=(good - 0.5) / len(tried))
        importances = get_param_importances(study, evaluator=evaluator)
    wanted = max(_TRUSTED_FROM, _TRUSTED_FOR_EACH_PARAMETER * len(searched))
    caution = (
        f"Only {count(len(tried), 'configuration')} for {count(len(searched), 'parameter')}: "
        f"this order may well be chance. About {wanted} would make it worth acting on."
    )
    return Importance(importances, caution if len(tried) < wanted else None)

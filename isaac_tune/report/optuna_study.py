"""A sweep as an Optuna study: for its dashboard, and for the importance of each parameter by PED-ANOVA."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.storages.journal import BaseJournalBackend, JournalFileBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from isaac_tune.history.history import History, history_of
from isaac_tune.history.scores import mean_metrics
from isaac_tune.model import Outcome, Params, canonical, is_number, mean
from isaac_tune.report.parameters import Parameter, parameters_of
from isaac_tune.report.result import SweepResult
from isaac_tune.report.wording import outcome_word
from isaac_tune.space.dimensions import Choice
from isaac_tune.store.files import replacing
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import count

_FEWEST_CONFIGURATIONS = 6
_FEWEST_GOOD = 2
_GOOD_FRACTION = 0.25
_TRUSTED_FROM = 30
_TRUSTED_FOR_EACH_PARAMETER = 10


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


class _UnwrittenJournal(BaseJournalBackend):
    """Optuna's own would lock and sync its file for every trial."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self.records[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.records += logs


def write_study(path: Path, state: SweepState, result: SweepResult) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    journal, space, history = _UnwrittenJournal(), OptunaSpace(parameters_of(state)), history_of(state)
    direction = StudyDirection.MINIMIZE if result.mode == "min" else StudyDirection.MAXIMIZE
    study = optuna.create_study(storage=JournalStorage(journal), study_name=result.name, direction=direction)
    study.set_user_attr("metric", result.metric)
    study.set_user_attr("best_run", result.best and result.best.run_id)
    study.add_trials(_trial(run, space, history, result.shown) for run in state.runs.values())
    with replacing(path) as draft:
        JournalFileBackend(str(draft)).append_logs(journal.records)


def _trial(run: Run, space: OptunaSpace, history: History, shown: list[str]) -> FrozenTrial:
    result = run.result
    may_win = history.winning_score(run) is not None
    otherwise = {None: TrialState.RUNNING, Outcome.STOPPED: TrialState.PRUNED}.get(run.outcome, TrialState.FAIL)
    if history.scores.utility(run) is not None:  # it missed its target or cannot win, which is no failure
        otherwise = TrialState.PRUNED
    points = zip(run.curve.steps, run.curve.values, strict=True)
    trial = space.trial(
        run.plan.params,
        state=TrialState.COMPLETE if may_win else otherwise,
        value=run.score if may_win else None,
        intermediate_values={int(step): value for step, value in points if math.isfinite(value)},
        user_attrs={
            "run": run.id,
            "role": run.plan.role.value,
            "seed": run.plan.seed,
            "outcome": outcome_word(run.outcome),
            "reason": (result and result.reason) or "",
            **mean_metrics([run], shown),
        },
    )
    started = (result and result.started) or run.launched
    trial.datetime_start = datetime.fromtimestamp(started)
    trial.datetime_complete = datetime.fromtimestamp(started + run.seconds) if result else None
    return trial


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
        (candidate.params, mean(utilities) if (utilities := history.scores.utilities(candidate.runs)) else None)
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

"""A sweep as an Optuna study: for its dashboard, and for the importance of each parameter by PED-ANOVA."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Importance:
    importances: dict[str, float]
    """By key, the largest first. They add up to 1; empty where nothing can be said."""
    caution: str | None
    left_out: Sequence[str] = ()
    """The names of the conditional parameters. Only some configurations have them, so they cannot be compared."""


def write_study(path: Path, state: SweepState, result: SweepResult) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    journal, space, history = _UnwrittenJournal(), _OptunaSpace(parameters_of(state)), history_of(state)
    direction = StudyDirection.MINIMIZE if result.mode == "min" else StudyDirection.MAXIMIZE
    study = optuna.create_study(storage=JournalStorage(journal), study_name=result.name, direction=direction)
    study.set_user_attr("metric", result.metric)
    study.set_user_attr("best_run", result.best and result.best.run_id)
    study.add_trials(_trial(run, space, history, result.shown) for run in state.runs.values())
    with replacing(path) as draft:
        JournalFileBackend(str(draft)).append_logs(journal.records)


def importance_of(history: History, parameters: list[Parameter]) -> Importance:
    """Only ranks count, so a configuration that was stopped or failed takes part too: as one of the worst."""
    searched = [parameter for parameter in parameters if parameter.is_searched]
    conditional = [parameter.name for parameter in searched if parameter.is_conditional]
    in_every_run = [parameter for parameter in searched if not parameter.is_conditional]
    if len(in_every_run) < 2:
        where = " in every configuration" if conditional else ""
        return Importance({}, f"Importance compares parameters, and fewer than two were searched{where}.", conditional)
    return replace(_importance_among(history, in_every_run), left_out=conditional)


def _importance_among(history: History, searched: list[Parameter]) -> Importance:
    tried = _tried_configurations(history, searched)
    known_utilities = [utility for _, utility in tried if utility is not None]
    if len(tried) < _FEWEST_CONFIGURATIONS or len(known_utilities) < _FEWEST_GOOD:
        return Importance(
            {},
            f"Too few runs: it takes {_FEWEST_CONFIGURATIONS} configurations, {_FEWEST_GOOD} of them completed.",
        )
    worst = min(known_utilities) - abs(min(known_utilities)) - 1
    ranked = _best_first(tried, missing_utility=worst)
    good = min(len(known_utilities), max(_FEWEST_GOOD, round(_GOOD_FRACTION * len(tried))))
    if ranked[good - 1][1] == ranked[-1][1]:
        return Importance({}, "Too many configurations scored the same to tell which parameter matters.")

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, space = optuna.create_study(direction="maximize"), _OptunaSpace(searched)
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


def _tried_configurations(history: History, searched: list[Parameter]) -> list[tuple[Params, float | None]]:
    """Each configuration that has an ended run and all searched keys, with its mean utility if it has one."""
    tried = []
    for candidate in history.candidates.values():
        has_ended_run = any(run.result for run in candidate.runs)
        if has_ended_run and all(parameter.key in candidate.params for parameter in searched):
            utilities = history.scores.utilities(candidate.runs)
            tried.append((candidate.params, mean(utilities) if utilities else None))
    return tried


def _best_first(tried: list[tuple[Params, float | None]], missing_utility: float) -> list[tuple[Params, float]]:
    pairs = []
    for params, utility in tried:
        pairs.append((params, missing_utility if utility is None else utility))
    return sorted(pairs, key=lambda pair: -pair[1])


def _trial(run: Run, space: _OptunaSpace, history: History, shown: list[str]) -> FrozenTrial:
    state = _trial_state(run, history)
    score = run.score if state is TrialState.COMPLETE else None
    points = zip(run.curve.steps, run.curve.values, strict=True)
    curve = {int(step): value for step, value in points if math.isfinite(value)}
    reason, started, ended = "", run.launched, None
    if run.result:
        reason = run.result.reason or ""
        started = run.result.started or run.launched
        ended = datetime.fromtimestamp(started + run.seconds)
    trial = space.trial(
        run.plan.params,
        state=state,
        value=score,
        intermediate_values=curve,
        user_attrs={
            "run": run.id,
            "role": run.plan.role.value,
            "seed": run.plan.seed,
            "outcome": outcome_word(run.outcome),
            "reason": reason,
            **mean_metrics([run], shown),
        },
    )
    trial.datetime_start = datetime.fromtimestamp(started)
    trial.datetime_complete = ended
    return trial


def _trial_state(run: Run, history: History) -> TrialState:
    if history.winning_score(run) is not None:
        return TrialState.COMPLETE
    if history.scores.utility(run) is not None:  # the run missed its target or cannot win, which is no failure
        return TrialState.PRUNED
    if run.outcome is None:
        return TrialState.RUNNING
    if run.outcome is Outcome.STOPPED:
        return TrialState.PRUNED
    return TrialState.FAIL


class _OptunaSpace:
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
                continue
            is_log = dimension.log and dimension.low > 0  # Optuna has no log scale below 0
            if dimension.integer:
                self._distributions[key] = IntDistribution(int(dimension.low), int(dimension.high), log=is_log)
            else:
                self._distributions[key] = FloatDistribution(dimension.low, dimension.high, log=is_log)

    def trial(self, params: Params, **details: Any) -> FrozenTrial:
        known = {key: distribution for key, distribution in self._distributions.items() if key in params}
        return create_trial(
            params={key: self._plain(key, params[key]) for key in known}, distributions=known, **details
        )

    def _plain(self, key: str, value: Any) -> Any:
        return canonical(value) if key in self._as_json else value


class _UnwrittenJournal(BaseJournalBackend):
    """A journal in memory. Optuna's file journal would lock and sync its file for every trial."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self.records[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.records += logs

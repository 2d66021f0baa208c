"""A sweep as an Optuna study: one trial for each run, in Optuna's journal file."""

from __future__ import annotations

import math
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import BaseJournalBackend, JournalFileBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from isaac_tune.config.space import Choice
from isaac_tune.model import Outcome, Params, canonical, is_number
from isaac_tune.report.output import replacing
from isaac_tune.report.parameters import Parameter, parameters_of
from isaac_tune.report.result import SweepResult
from isaac_tune.search.ledger import Ledger, ledger_of
from isaac_tune.store.state import Run, SweepState


class OptunaSpace:
    """Parameters in Optuna's terms, where a choice can only be of plain values that differ by `==`."""

    def __init__(self, parameters: list[Parameter]) -> None:
        self._distributions: dict[str, BaseDistribution] = {}
        self._as_json: set[str] = set()
        for parameter in parameters:
            key, dimension = parameter.key, parameter.dimension
            if isinstance(dimension, Choice):
                values = dimension.values
                if not (all(map(is_number, values)) and len(set(values)) == len(values)) and not all(
                    isinstance(value, str) for value in values
                ):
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
    journal, space, ledger = _UnwrittenJournal(), OptunaSpace(parameters_of(state)), ledger_of(state)
    direction = StudyDirection.MINIMIZE if result.mode == "min" else StudyDirection.MAXIMIZE
    study = optuna.create_study(storage=JournalStorage(journal), study_name=result.name, direction=direction)
    study.set_user_attr("metric", result.metric)
    study.set_user_attr("best_run", result.best and result.best.run_id)
    study.add_trials(_trial(run, space, ledger) for run in state.runs.values())
    with replacing(path) as draft:
        JournalFileBackend(str(draft)).append_logs(journal.records)


def _trial(run: Run, space: OptunaSpace, ledger: Ledger) -> FrozenTrial:
    may_win, result = ledger.merit(run) is not None, run.result
    otherwise = {None: TrialState.RUNNING, Outcome.STOPPED: TrialState.PRUNED}.get(run.outcome, TrialState.FAIL)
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
            "outcome": str(run.outcome or "running"),
            "reason": (result and result.reason) or "",
        },
    )
    started = (result and result.started) or run.launched
    trial.datetime_start = datetime.fromtimestamp(started)
    trial.datetime_complete = datetime.fromtimestamp(started + run.seconds) if result else None
    return trial

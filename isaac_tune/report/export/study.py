"""A sweep as an Optuna study: one trial for each run, in Optuna's journal file."""

from __future__ import annotations

import math
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalFileBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from isaac_tune.history.history import History, history_of
from isaac_tune.history.run_metrics import mean_metrics
from isaac_tune.model import Outcome
from isaac_tune.report.optuna_space import OptunaSpace
from isaac_tune.report.output import replacing
from isaac_tune.report.parameters import parameters_of
from isaac_tune.report.result import SweepResult
from isaac_tune.report.wording import outcome_word
from isaac_tune.store.state import Run, SweepState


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
    if history.utility(run) is not None:  # it missed its target or cannot win, which is no failure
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

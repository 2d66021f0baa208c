"""A sweep as it would look with other metrics shown, or had it been scored by one of them. Nothing is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from isaac_tune.errors import ConfigError
from isaac_tune.history.history import History, history_of
from isaac_tune.history.scores import TRAINING_TIME, look_up, metrics_of
from isaac_tune.metrics.metric import TERM
from isaac_tune.model import EVALUATION_PREFIX, Role
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import StoredSweep
from isaac_tune.text import did_you_mean, listing


def showing(stored: StoredSweep, names: Sequence[str]) -> StoredSweep:
    for name in names:
        _check_known(stored, name)
    sweep = stored.state.sweep
    return replace(stored, state=replace(stored.state, sweep=replace(sweep, show=[*sweep.show, *names])))


def ranked_by(stored: StoredSweep, name: str, mode: str | None) -> StoredSweep:
    """The sweep, scored by another metric.

    All seeds take part in the choice, so none confirms the winner. The curves remain those of the sweep's metric.
    """
    _check_known(stored, name)
    state = stored.state
    sweep = replace(state.sweep, rank_by=(name, mode or usual_mode(history_of(state), name)), score="last")
    runs = {run.id: _rescored(run, name) for run in state.runs.values()}
    return replace(stored, state=replace(state, sweep=sweep, runs=runs))


def usual_mode(history: History, name: str) -> str:
    """The sweep's mode for its own metrics. Else `min` for time, penalties and what `require` bounds from above."""
    objective = history.objective
    if name.removeprefix(EVALUATION_PREFIX) == objective.other_metric:
        return objective.score_mode
    if any(run.result and run.result.metric == name for run in history.ended):
        return objective.mode
    is_held_down = any(guard.is_upper_bound_on(name) for guard in history.sweep.guards)
    if name == TRAINING_TIME or is_held_down or _is_penalty(history, name):
        return "min"
    return "max"


def _is_penalty(history: History, name: str) -> bool:
    for run in history.completed[:1] if name.startswith(TERM) else ():
        term = run.result.terms.get(name.removeprefix(TERM)) if run.result else None
        return term is not None and (term.weight or 0) < 0
    return False


def _rescored(run: Run, name: str) -> Run:
    plan = replace(run.plan, role=Role.RACE) if run.plan.role is Role.CONFIRM else run.plan
    if run.result is None:
        return replace(run, plan=plan)
    return replace(run, plan=plan, result=replace(run.result, score=look_up(metrics_of(run), name), miss=None))


def _check_known(stored: StoredSweep, name: str) -> None:
    known = {tag: value for run in stored.state.runs.values() for tag, value in metrics_of(run).items()}
    if known and look_up(known, name) is None:
        hint = did_you_mean(name, known) or f" There are: {listing(list(known), 40)}."
        raise ConfigError(f"no run of {stored.folder.root.name} has a value for {name!r}.{hint}")

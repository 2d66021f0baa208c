"""A sweep as it would look with other metrics shown, or had it been scored by one of them. Nothing is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from isaac_tune.errors import ConfigError
from isaac_tune.history.history import History, history_of
from isaac_tune.history.scores import TRAINING_TIME, look_up, mean_metrics, metrics_of
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM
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
    mode = mode or known_mode(history_of(state), name) or "max"
    sweep = replace(state.sweep, rank_by=(name, mode), score="last")
    runs = {run.id: _rescored(run, name) for run in state.runs.values()}
    return replace(stored, state=replace(state, sweep=sweep, runs=runs))


def known_mode(history: History, name: str) -> str | None:
    """Which way a metric is better, by the sweep's objective, its bounds or the reward. None if none of them says."""
    objective = history.objective
    if name.removeprefix(EVALUATION_PREFIX) == objective.other_metric:
        return objective.score_mode
    if any(run.result and run.result.metric == name for run in history.ended):
        return objective.mode
    if name == TRAINING_TIME:
        return "min"
    if name in (SURVIVAL, TASK_REWARD):
        return "max"
    return _mode_by_bounds(history, name) or _mode_by_reward(history, name)


def _mode_by_bounds(history: History, name: str) -> str | None:
    modes = set()
    for guard in history.sweep.guards:
        spelling = next((each for each in guard.names if look_up({name: 0.0}, each) is not None), None)
        if spelling is None:
            continue
        measured = (mean_metrics([run], guard.names) for run in history.completed)
        values = next((each for each in measured if len(each) == len(guard.names)), {})
        modes.add(guard.wanted_mode(spelling, values))
    return modes.pop() if len(modes) == 1 else None


def _mode_by_reward(history: History, name: str) -> str | None:
    rewards = history.sweep.profile.rewards
    if name in rewards.success or (rewards.is_weighted and rewards.term_of_tag(name)):
        return "max"
    if not name.startswith(TERM):
        return None
    for run in history.completed:
        term = run.result.terms.get(name.removeprefix(TERM)) if run.result else None
        if term and term.weight:
            return "min" if term.weight < 0 else "max"
    return None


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

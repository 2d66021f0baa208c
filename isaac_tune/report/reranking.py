"""A sweep as it would look with other metrics shown, or had it been scored by one of them. Nothing is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from isaac_tune.errors import ConfigError
from isaac_tune.history.run_metrics import TRAINING_TIME, look_up, metrics_of
from isaac_tune.metrics.objective import Objective
from isaac_tune.model import Role
from isaac_tune.store.snapshot import Snapshot
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import did_you_mean, listing


def showing(snapshot: Snapshot, names: Sequence[str]) -> Snapshot:
    for name in names:
        _check_known(snapshot, name)
    settings = snapshot.state.settings
    return replace(
        snapshot, state=replace(snapshot.state, settings=settings | {"show": [*settings.get("show", ()), *names]})
    )


def ranked_by(snapshot: Snapshot, name: str, mode: str | None) -> Snapshot:
    """All seeds then take part in the choice, so none confirms it. The curves remain those of the sweep's metric."""
    _check_known(snapshot, name)
    state = snapshot.state
    ranking = {"metric": name, "mode": mode or _usual_mode(state, name)}
    settings = state.settings | {"rank_by": ranking, "score": "last"}
    runs = {run.id: _rescored(run, name) for run in state.runs.values()}
    return replace(snapshot, state=replace(state, settings=settings, runs=runs))


def _usual_mode(state: SweepState, name: str) -> str:
    objective = Objective.of(state.settings)
    if name.removeprefix("evaluate/") == objective.other_metric:
        return objective.score_mode
    if any(run.result and run.result.metric == name for run in state.runs.values()):
        return objective.mode
    return "min" if name == TRAINING_TIME else "max"


def _rescored(run: Run, name: str) -> Run:
    plan = replace(run.plan, role=Role.RACE) if run.plan.role is Role.CONFIRM else run.plan
    if run.result is None:
        return replace(run, plan=plan)
    return replace(run, plan=plan, result=replace(run.result, score=look_up(metrics_of(run), name), miss=None))


def _check_known(snapshot: Snapshot, name: str) -> None:
    known = {tag: value for run in snapshot.state.runs.values() for tag, value in metrics_of(run).items()}
    if known and look_up(known, name) is None:
        hint = did_you_mean(name, known) or f" There are: {listing(list(known), 40)}."
        raise ConfigError(f"no run of {snapshot.folder.root.name} has a value for {name!r}.{hint}")

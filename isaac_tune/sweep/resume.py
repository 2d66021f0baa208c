"""Taking up a sweep's folder: deciding whether its runs are kept, and settling what the last driver left open."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from isaac_tune.config.sweep import Sweep, searching_seeds, trainer_of, with_settings
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.inputs.yaml_text import yaml_line
from isaac_tune.model import Cause, Outcome
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.files import read_json
from isaac_tune.store.journal import Journal
from isaac_tune.store.lost_results import DRIVER_GONE, lost_result
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import decode_code, decode_plan, encode_result
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.changes import Changes
from isaac_tune.sweep.excuses import as_interrupted, may_have_died_with_job
from isaac_tune.sweep.lost_runs import LostRuns, recover_result
from isaac_tune.sweep.run_specs import launch_record


def must_restart(state: SweepState, changes: Changes | None, folder: SweepFolder, can_continue: bool) -> bool:
    """A sweep with nothing to lose starts over after a change or a failure. Any other must keep its scores' meaning."""
    if not state.runs or state.is_invalid:
        return state.is_invalid
    if not state.with_outcome(Outcome.COMPLETED):
        if changes and changes.of_meaning:
            return True
        history = history_of(state)
        if can_continue and (history.to_retry or history.given_up):
            return False
        has_failed = state.closed == "failed" and not history.eligible
        return has_failed or bool(changes and changes.of_space + changes.of_search)
    if changes and changes.of_meaning:
        listing = "".join(f"\n  {change}" for change in changes.of_meaning)
        raise ConfigError(
            f"{folder.root} holds a different sweep, whose scores cannot be mixed with this one's:{listing}\n"
            "Undo the change to resume it. Or choose another --output_dir, and let these runs guide the new sweep "
            f"with `learn_from: {yaml_line([str(folder.root)])}`."
        )
    return False


def as_first_run(sweep: Sweep, state: SweepState) -> Sweep:
    """A folder from 0.1 keeps its meaning: that knew no trainer but Isaac Lab, and searched a seed like any value."""
    completed = state.with_outcome(Outcome.COMPLETED)
    was_generic = state.settings.get("profile", {}).get("name", "generic") == "generic"
    init = trainer_of(sweep).profile.init
    if completed and was_generic and sweep.trainer is None and init and init.command:
        sweep = with_settings(sweep, trainer="generic")
    key = trainer_of(sweep).seed_entry
    was_searched = any(key in run.plan.params for run in completed)
    return searching_seeds(sweep) if was_searched else sweep


def settle_open_runs(journal: Journal, folder: SweepFolder, spec_of: Callable[[Run], RunSpec]) -> None:
    """Give every run that the last driver left open its end, and adopt those that a power cut took off the journal."""
    state = journal.state
    dated_back = {"time": state.last_time, "elapsed": 0}  # the time between two drivers is not spent
    journalled = state.all_runs
    for run_id in folder.run_ids() if state.settings else ():
        if run_id not in journalled:
            launch = (read_json(folder.run(run_id).result) or {}).get("launch", {})
            with contextlib.suppress(KeyError, TypeError, ValueError):
                run = Run(run_id, decode_plan(launch), launch["command"], launch["node"])
                run.code = decode_code(launch.get("code"))
                journal.append("launch", **dated_back, run=run_id, **launch_record(run))
    LostRuns(folder, (run.id for run in state.running() if folder.run(run.id).root.exists())).wait_until_quiet()
    for run in state.running():
        result = recover_result(run, spec_of(run)) or lost_result(run, DRIVER_GONE, Cause.SWEEP)
        if result.length and may_have_died_with_job(result):
            result = as_interrupted(result, DRIVER_GONE, Cause.SWEEP)
        journal.append("end", **dated_back, run=run.id, **encode_result(result))

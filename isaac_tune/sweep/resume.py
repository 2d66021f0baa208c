"""Taking up a sweep's folder: checking that it is the same sweep, and settling what the last driver left open."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from typing import Any

from isaac_tune.config.recorded import RecordedSweep
from isaac_tune.config.sweep import Sweep, searching_seeds, trainer_of, with_settings
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.metrics.reader import sanitise_tag
from isaac_tune.model import Cause, Outcome, canonical
from isaac_tune.run.spec import RunSpec
from isaac_tune.space.syntax import describe_entry
from isaac_tune.store.files import read_json
from isaac_tune.store.journal import Journal
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import decode_code, decode_plan, encode_result
from isaac_tune.store.snapshot import DRIVER_GONE, lost_result
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.excuses import as_interrupted, may_have_died_with_job
from isaac_tune.sweep.lost_runs import LostRuns, recover_result
from isaac_tune.sweep.run_specs import launch_record
from isaac_tune.text import shorten
from isaac_tune.trainers.resolution import recognise

_IDENTITY = ("mode", "score", "strategy", "repeat_run_count", "seed_arg")


def must_restart(state: SweepState, settings: dict[str, Any], folder: SweepFolder) -> bool:
    """A sweep with nothing to lose starts over after a change or a failure. Any other refuses a change."""
    if not state.runs or state.is_invalid:
        return state.is_invalid
    changes = differences(state, settings)
    if not state.with_outcome(Outcome.COMPLETED):
        return bool(changes) or (state.closed == "failed" and not history_of(state).eligible)
    if changes:
        listing = "".join(f"\n  {change}" for change in changes)
        raise ConfigError(
            f"{folder.root} holds a different sweep, whose scores cannot be mixed with this one's:{listing}\n"
            "Undo the change to resume it, or choose another --output_dir."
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


def differences(state: SweepState, settings: dict[str, Any]) -> list[str]:
    before, now = _identity(state.settings), _identity(settings)
    if settings["seed"] is not None:
        before["seed"], now["seed"] = state.seed, settings["seed"]
    if None in (before["metric"], now["metric"]):  # naming the tag that was found by itself changes nothing
        found = next((run.result.metric for run in state.with_outcome(Outcome.COMPLETED) if run.result), None)
        before["metric"] = before["metric"] or (sanitise_tag(found) if found and now["metric"] else None)

    def shown(identity: dict[str, Any], key: str) -> str:
        return shorten(canonical(identity[key]), 200) if key in identity else "absent"

    changed = [key for key in before | now if canonical(before.get(key, "\0")) != canonical(now.get(key, "\0"))]
    return [f"{key}: was {shown(before, key)}, is now {shown(now, key)}" for key in changed]


def _identity(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that decide what a score means. Where the programs lie does not: folders and machines change."""
    words = [os.path.basename(word) if word.startswith(("/", "./")) else word for word in settings["command"]]
    metric, recorded = settings["metric"], RecordedSweep(settings)
    style = recorded.style.model_dump(exclude_defaults=True)
    return {
        "command": " ".join(re.sub(r"^python[\d.]*$", "python", word) for word in words),
        "library": recognise(settings["command"]).name,
        "trainer's arguments": {key: value for key, value in style.items() if value != "isaac_lab"},
        "metric": sanitise_tag(metric) if metric and "{" not in metric else metric,
        **{key: settings.get(key) for key in _IDENTITY},
        "seeds": settings.get("seeds", []),
        **{key: describe_entry(entry) for key, entry in recorded.layout.entries.items()},
    }


def settle_open_runs(journal: Journal, folder: SweepFolder, spec_of: Callable[[Run], RunSpec]) -> None:
    """Give every run that the last driver left open its end, and adopt those that a power cut took off the journal."""
    state = journal.state
    dated_back = {"time": state.last_time, "elapsed": 0}  # the time between two drivers is not spent
    for run_id in folder.run_ids() if state.settings else ():
        if not any(run_id in runs for runs in (state.runs, state.outdated, state.set_aside)):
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

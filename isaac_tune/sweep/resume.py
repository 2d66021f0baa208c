"""Taking up a sweep's folder: whether its runs are kept, and what became of those whose watcher was lost."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.config.sweep import Sweep, resolved
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.model import Cause, Outcome, RunResult
from isaac_tune.project.run_copy import remove_copy
from isaac_tune.run.blame import as_interrupted, may_have_died_with_job
from isaac_tune.run.results import salvage_result
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.files import read_json
from isaac_tune.store.journal import Journal
from isaac_tune.store.migrate import upgraded_launch
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import encode_result
from isaac_tune.store.state import Run, SweepState
from isaac_tune.store.stored_sweep import DRIVER_GONE, lost_result, read_own_result
from isaac_tune.sweep.changes import Changes

_PATIENCE_SECONDS = 6.0


def must_restart(state: SweepState, changes: Changes | None, folder: SweepFolder, can_continue: bool) -> bool:
    """A sweep with nothing to lose starts over after a change or a failure. Any other must keep its scores' meaning."""
    if not state.runs or state.is_invalid:
        return state.is_invalid
    if not state.with_outcome(Outcome.COMPLETED):
        if changes and changes.of_meaning:
            return True
        history = history_of(state)
        if can_continue and (history.retries.waiting or history.retries.given_up):
            return False
        has_failed = state.closed == "failed" and not history.scores.eligible
        return has_failed or bool(changes and changes.of_space + changes.of_search)
    if changes and changes.of_meaning:
        listing = "".join(f"\n  {change}" for change in changes.of_meaning)
        raise ConfigError(
            f"{folder.root} holds a different sweep, whose scores cannot be mixed with this one's:{listing}\n"
            "Undo the change to resume it. Or choose another --output_dir, and let these runs guide the new sweep "
            f"with `learn_from: {yaml_line([str(folder.root)])}`."
        )
    return False


def resolved_for(sweep: Sweep, state: SweepState) -> ResolvedSweep:
    """Resolve the sweep in such a way that the folder's completed runs keep their meaning."""
    return resolved(sweep, state.sweep if state.with_outcome(Outcome.COMPLETED) else None)


def settle_open_runs(journal: Journal, folder: SweepFolder, spec_of: Callable[[Run], RunSpec]) -> None:
    """End every run that the last driver left open, and recover those that a power cut took off the journal."""
    state = journal.state
    dated_back = {"time": state.last_time, "elapsed": 0}  # the time between two drivers is not spent

    def end_open_runs() -> None:
        for run in state.running():
            result = recover_result(run, spec_of(run)) or lost_result(run, DRIVER_GONE, Cause.SWEEP)
            if result.length and may_have_died_with_job(result):
                result = as_interrupted(result, DRIVER_GONE, Cause.SWEEP)
            journal.append("end", **dated_back, run=run.id, **encode_result(result))

    LostRuns(folder, (run.id for run in state.running() if folder.run(run.id).root.exists())).wait_until_quiet()
    end_open_runs()
    journalled = state.all_runs
    for run_id in folder.run_ids() if state.has_begun else ():
        if run_id not in journalled:
            launch = (read_json(folder.run(run_id).result) or {}).get("launch", {})
            with contextlib.suppress(KeyError, TypeError, ValueError):
                run = Run.of_launch_record(run_id, upgraded_launch(launch, len(state.sweep.container or ())))
                journal.append("launch", **dated_back, run=run_id, **run.launch_record())
            end_open_runs()  # before the next launch, which may be this run's retry


class LostRuns:
    """Holds each lost run until its keeper has noted the trainer's end, or has had the time to end the trainer."""

    def __init__(self, folder: SweepFolder, run_ids: Iterable[str] = ()) -> None:
        self._folder = folder
        self._waiting: dict[str, tuple[float, str]] = {}
        for run_id in run_ids:
            self.add(run_id, "")

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[str]:
        return iter(self._waiting)

    def add(self, run_id: str, reason: str) -> None:
        self._waiting[run_id] = (time.monotonic() + _PATIENCE_SECONDS, reason)

    def take_quiet(self) -> Iterator[tuple[str, str]]:
        """The ids and reasons of the runs whose files will change no more."""
        for run_id, (deadline, reason) in list(self._waiting.items()):
            folder = self._folder.run(run_id)
            has_ended = folder.result.exists() or (folder.exit_code.exists() and folder.exit_code.stat().st_size)
            if has_ended or time.monotonic() > deadline:
                del self._waiting[run_id]
                yield run_id, reason

    def wait_until_quiet(self) -> None:
        while self._waiting:
            if not list(self.take_quiet()):
                time.sleep(0.05)


def recover_result(run: Run, spec: RunSpec) -> RunResult | None:
    """What the run's folder shows, if the run got to an end of its own."""
    result = read_own_result(spec.folder)
    if result is None:
        remove_copy(spec.folder)
        remove_copy(spec.folder.probe)
        result = salvage_result(spec, run.launched)
    return result

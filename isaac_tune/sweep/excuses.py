"""Failures that turn out not to be their configuration's. Such a run counts as interrupted, and is run again."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from isaac_tune.history.history import RECENT, History, launch_order
from isaac_tune.model import Cause, Outcome, RunResult
from isaac_tune.run.blame import BROKEN_CODE, OUT_OF_MEMORY, failure_cause
from isaac_tune.store.state import Run, SweepState

SETUP_BROKEN = "something outside the project was broken: "
_SIGNALLED = re.compile(r"\bSIG(TERM|INT|HUP|USR1)\b|SignalException|KeyboardInterrupt")


def as_interrupted(result: RunResult, reason: str, cause: Cause) -> RunResult:
    return replace(result, outcome=Outcome.INTERRUPTED, reason=reason, cause=cause, logs_missing=False)


def as_broken_setup(result: RunResult) -> RunResult:
    return as_interrupted(result, f"{SETUP_BROKEN}{result.reason}", Cause.SWEEP)


def may_have_died_with_job(result: RunResult) -> bool:
    """A scheduler signals every process of a job, and a trainer may trap that and exit 0 before we hear of it."""
    if result.outcome not in (Outcome.COMPLETED, Outcome.CRASHED, Outcome.NO_LOGS):
        return False
    if result.reached_end and not _lacks_last_save(result):
        return False
    return result.exit_code == 0 or bool(_SIGNALLED.search(result.reason or ""))


def _lacks_last_save(result: RunResult) -> bool:
    if result.checkpoint_step is None or result.score_step is None or result.has_ended_early:
        return False
    return result.checkpoint_step < result.score_step


def died_with_job(just_ended: Sequence[Run], history: History) -> list[Run]:
    """Of the runs that ended about when the job was signalled, those that nothing shows to have finished."""
    suspects = [run for run in just_ended if run.result and may_have_died_with_job(run.result)]
    # A signal reaches all at once. So a run is cleared by one that started after its end, and had time to train.
    last_start = max((run.launched for run in [*just_ended, *history.running] if run.curve.count), default=0.0)
    suspects = [run for run in suspects if run.result and (run.result.ended or last_start) >= last_start]
    real_ends = {run.reach for run in history.completed[-RECENT:] if run not in suspects}
    is_at_an_end = {run.id: run.reach in real_ends and run.outcome is Outcome.COMPLETED for run in suspects}
    return [run for run in suspects if not is_at_an_end[run.id] or (run.result and _lacks_last_save(run.result))]


def broken_setup_runs(latest: Run, state: SweepState, history: History) -> list[Run]:
    """The crashes like this one since the trainer last worked, if they show a fault outside the snapshot."""
    if not history.completed or not _may_be_setups_fault(latest):
        return []
    working = [run for run in history.ended[-RECENT:] if _has_worked(run)]
    since = max(map(launch_order, working), default=0)
    alike = [
        run for run in history.ended[-RECENT:] if launch_order(run) > since and crash_kind(run) == crash_kind(latest)
    ]
    completed_before = {run.plan.candidate for run in history.completed}
    proven = {run.plan.candidate for run in alike} & completed_before
    is_code_error = bool(BROKEN_CODE.search(crash_kind(latest)))
    if len(proven) > 1 or (proven and is_code_error):
        return alike

    # The rest could be these configurations' own fault, so it stops the sweep only once.
    if any(_was_excused_like(run, latest) for run in state.runs.values()):
        return []
    are_packages_untried = _packages(latest) not in map(_packages, working)
    if are_packages_untried and (proven or len(alike) > 1):
        return alike
    return alike if is_code_error and len(alike) > 2 else []


def crash_kind(run: Run) -> str:
    if run.result is None or run.result.outcome is not Outcome.CRASHED:
        return ""
    return failure_cause(run.result)


def _may_be_setups_fault(run: Run) -> bool:
    return bool(crash_kind(run)) and not OUT_OF_MEMORY.search(crash_kind(run))


def _has_worked(run: Run) -> bool:
    return run.outcome in (Outcome.COMPLETED, Outcome.STOPPED) or (run.outcome is None and run.curve.count > 0)


def _packages(run: Run) -> Mapping[str, str]:
    return run.result.changed_packages if run.result else {}


def _was_excused_like(run: Run, latest: Run) -> bool:
    if run.result is None or (run.snapshot, _packages(run)) != (latest.snapshot, _packages(latest)):
        return False
    return failure_cause(run.result) == SETUP_BROKEN + crash_kind(latest)

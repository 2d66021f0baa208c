"""Failures that turn out not to be their configuration's. Such a run counts as interrupted, and is run again."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Mapping, Sequence

from isaac_tune.errors import SweepFailedError
from isaac_tune.history.history import RECENT, History, history_of, launch_order
from isaac_tune.model import Cause, Outcome, RunResult
from isaac_tune.report.live import Display
from isaac_tune.run.blame import (
    BROKEN_CODE,
    OUT_OF_MEMORY,
    as_interrupted,
    failure_cause,
    lacks_last_save,
    may_have_died_with_job,
)
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.failures import describe_run
from isaac_tune.sweep.session import Session
from isaac_tune.text import listing

_SETUP_BROKEN = "something outside the project was broken: "
_SECONDS_THAT_A_SIGNAL_TRAVELS = 3.0


class RetryReview:
    def __init__(self, session: Session, display: Display) -> None:
        self.breakage: SweepFailedError | None = None
        """Once this is set no run starts, and the sweep ends after the runs in flight."""
        self._session = session
        self._display = display
        self._latest_ends: deque[tuple[float, Run]] = deque(maxlen=256)
        self._broken_kind = ""

    def review_end(self, run: Run) -> None:
        self._latest_ends.append((time.monotonic(), run))
        state = self._session.state
        if self.breakage and _crash_kind(run) == self._broken_kind:
            self._excuse_for_breakage([run])
        elif broken := _broken_setup_runs(run, state, history_of(state)):
            self._broken_kind = _crash_kind(run)
            remedy = "add --update_code"
            if state.sweep.longer_length:
                remedy = "the sweep must be trained anew, since `continue` keeps to its snapshot"
            self.breakage = SweepFailedError(
                "something outside the project seems to be broken: the snapshot worked before, and now "
                f"{listing([each.id for each in broken])} crashed with one error. Fix it, then run the same command: "
                f"those runs will run again. If the fix is in the project, {remedy}.\n"
                + describe_run(run, self._session.folder, self._session.sweep.profile.scalars)
            )
            self._excuse_for_breakage(broken)

    def review_job_end(self, reason: str, cause: Cause, node: str | None = None) -> None:
        """Call when the job was signalled, or when its part on `node` went away."""
        since = time.monotonic() - _SECONDS_THAT_A_SIGNAL_TRAVELS
        just_ended = [run for ended, run in self._latest_ends if ended > since]
        if node is not None:
            just_ended = [run for run in just_ended if run.node == node]
        for run in _died_with_job(just_ended, history_of(self._session.state)):
            assert run.result
            self._revise(run, as_interrupted(run.result, reason, cause))

    def _excuse_for_breakage(self, runs: list[Run]) -> None:
        for run in runs:
            assert run.result
            self._revise(run, _as_broken_setup(run.result))

    def _revise(self, run: Run, result: RunResult) -> None:
        self._session.record_end(run, result)
        self._display.note(f"run {run.id} will run again: {result.reason}")


def _as_broken_setup(result: RunResult) -> RunResult:
    return as_interrupted(result, f"{_SETUP_BROKEN}{result.reason}", Cause.SWEEP)


def _died_with_job(just_ended: Sequence[Run], history: History) -> list[Run]:
    """Of the runs that ended about when the job was signalled, those that nothing shows to have finished."""
    # A signal reaches all at once. So a run is cleared by one that started after its end, and had time to train.
    have_trained = [run for run in [*just_ended, *history.running] if run.curve.count]
    last_start = max((run.launched for run in have_trained), default=0.0)
    suspects = [run for run in just_ended if _is_suspect(run, last_start)]
    real_ends = {run.furthest_step for run in history.completed[-RECENT:] if run not in suspects}
    return [run for run in suspects if not _has_finished(run, real_ends)]


def _is_suspect(run: Run, last_start: float) -> bool:
    if run.result is None or not may_have_died_with_job(run.result):
        return False
    return not run.result.ended or run.result.ended >= last_start


def _has_finished(run: Run, real_ends: set[float]) -> bool:
    """Whether the run completed at a step where other runs did, and made its last save."""
    if run.result is None or run.outcome is not Outcome.COMPLETED:
        return False
    return run.furthest_step in real_ends and not lacks_last_save(run.result)


def _broken_setup_runs(latest: Run, state: SweepState, history: History) -> list[Run]:
    """The crashes like that of `latest` since the trainer last worked, if they show a fault outside the snapshot."""
    if not history.completed or not _may_be_setups_fault(latest):
        return []
    working = [run for run in history.ended[-RECENT:] if _has_worked(run)]
    since = max(map(launch_order, working), default=0)
    later = [run for run in history.ended[-RECENT:] if launch_order(run) > since]
    alike = [run for run in later if _crash_kind(run) == _crash_kind(latest)]
    completed_before = {run.plan.candidate for run in history.completed}
    proven = {run.plan.candidate for run in alike} & completed_before
    is_code_error = bool(BROKEN_CODE.search(_crash_kind(latest)))
    if len(proven) > 1 or (proven and is_code_error):
        return alike

    # The rest could be these configurations' own fault, so it stops the sweep only once.
    if any(_was_excused_like(run, latest) for run in state.runs.values()):
        return []
    are_packages_untried = _packages(latest) not in map(_packages, working)
    if are_packages_untried and (proven or len(alike) > 1):
        return alike
    if is_code_error and len(alike) > 2:
        return alike
    return []


def _crash_kind(run: Run) -> str:
    if run.result is None or run.result.outcome is not Outcome.CRASHED:
        return ""
    return failure_cause(run.result)


def _may_be_setups_fault(run: Run) -> bool:
    return bool(_crash_kind(run)) and not OUT_OF_MEMORY.search(_crash_kind(run))


def _has_worked(run: Run) -> bool:
    return run.outcome in (Outcome.COMPLETED, Outcome.STOPPED) or (run.outcome is None and run.curve.count > 0)


def _packages(run: Run) -> Mapping[str, str]:
    return run.result.changed_packages if run.result else {}


def _was_excused_like(run: Run, latest: Run) -> bool:
    if run.result is None or (run.snapshot, _packages(run)) != (latest.snapshot, _packages(latest)):
        return False
    return failure_cause(run.result) == _SETUP_BROKEN + _crash_kind(latest)

"""Second thoughts on runs that have ended: later events can show that a failure was not the run's own."""

from __future__ import annotations

import time
from collections import deque

from isaac_tune.errors import SweepFailedError
from isaac_tune.history.history import history_of
from isaac_tune.model import Cause, RunResult
from isaac_tune.report.live import Display
from isaac_tune.store.state import Run
from isaac_tune.sweep.excuses import as_broken_project, as_interrupted, broken_project_runs, crash_kind, died_with_job
from isaac_tune.sweep.failures import describe_run
from isaac_tune.sweep.session import Session
from isaac_tune.text import listing

_SECONDS_THAT_A_SIGNAL_TRAVELS = 3.0
_SECONDS_BETWEEN_LOOKS_AT_CODE = 5.0


class Reviewer:
    def __init__(self, session: Session, display: Display) -> None:
        self.breakage: SweepFailedError | None = None
        """While the project is broken, no run starts. It is the sweep's end if nothing mends it."""
        self._session = session
        self._display = display
        self._latest_ends: deque[tuple[float, Run]] = deque(maxlen=256)
        self._broken_kind = ""
        self._broken_code = ""
        self._next_look = 0.0

    def review_end(self, run: Run) -> None:
        self._latest_ends.append((time.monotonic(), run))
        state = self._session.state
        if self.breakage and crash_kind(run) == self._broken_kind:
            self._excuse_for_breakage([run])
        elif broken := broken_project_runs(run, state, history_of(state)):
            self._broken_kind = crash_kind(run)
            self._broken_code = run.code.id if run.code else ""
            self.breakage = SweepFailedError(
                f"the project seems to be broken: it worked before, and now {listing([each.id for each in broken])} "
                f"crashed with one error. Fix it, then run the same command: those runs will run again.\n"
                + describe_run(run, self._session.folder)
            )
            self._excuse_for_breakage(broken)

    def review_job_end(self, reason: str, cause: Cause, node: str | None = None) -> None:
        """The job was signalled, or a part of it on that node went away."""
        since = time.monotonic() - _SECONDS_THAT_A_SIGNAL_TRAVELS
        just_ended = [run for ended, run in self._latest_ends if ended > since and node in (None, run.node)]
        for run in died_with_job(just_ended, history_of(self._session.state)):
            assert run.result
            self._revise(run, as_interrupted(run.result, reason, cause))

    def review_code_change(self) -> None:
        for run in self._session.excuse_replaced_code():
            self._display.note(f"run {run.id} will run again: it crashed under code that has been changed since.")

    def is_project_broken(self) -> bool:
        if self.breakage and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS_AT_CODE
            if self._session.current_code().id != self._broken_code:
                self.breakage = None
        return self.breakage is not None

    def _excuse_for_breakage(self, runs: list[Run]) -> None:
        for run in runs:
            assert run.result
            self._revise(run, as_broken_project(run.result))

    def _revise(self, run: Run, result: RunResult) -> None:
        self._session.record_end(run, result)
        self._display.note(f"run {run.id} will run again: {result.reason}")

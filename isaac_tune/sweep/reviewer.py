"""Second thoughts on runs that have ended: later events can show that a failure was not the run's own."""

from __future__ import annotations

import time
from collections import deque

from isaac_tune.errors import SweepFailedError
from isaac_tune.history.history import history_of
from isaac_tune.model import Cause, RunResult
from isaac_tune.report.live import Display
from isaac_tune.store.state import Run
from isaac_tune.sweep.excuses import as_broken_setup, as_interrupted, broken_setup_runs, crash_kind, died_with_job
from isaac_tune.sweep.failures import describe_run
from isaac_tune.sweep.session import Session
from isaac_tune.text import listing

_SECONDS_THAT_A_SIGNAL_TRAVELS = 3.0


class Reviewer:
    def __init__(self, session: Session, display: Display) -> None:
        self.breakage: SweepFailedError | None = None
        """Once it is set no run starts, and the sweep ends when those in flight have."""
        self._session = session
        self._display = display
        self._latest_ends: deque[tuple[float, Run]] = deque(maxlen=256)
        self._broken_kind = ""

    def review_end(self, run: Run) -> None:
        self._latest_ends.append((time.monotonic(), run))
        state = self._session.state
        if self.breakage and crash_kind(run) == self._broken_kind:
            self._excuse_for_breakage([run])
        elif broken := broken_setup_runs(run, state, history_of(state)):
            self._broken_kind = crash_kind(run)
            self.breakage = SweepFailedError(
                "something outside the project seems to be broken: the snapshot worked before, and now "
                f"{listing([each.id for each in broken])} crashed with one error. Fix it, then run the same command: "
                "those runs will run again. If the fix is in the project, add --update_code.\n"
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

    def _excuse_for_breakage(self, runs: list[Run]) -> None:
        for run in runs:
            assert run.result
            self._revise(run, as_broken_setup(run.result))

    def _revise(self, run: Run, result: RunResult) -> None:
        self._session.record_end(run, result)
        self._display.note(f"run {run.id} will run again: {result.reason}")

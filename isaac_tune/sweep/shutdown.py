"""Ending a sweep before its runs have: on a signal, at its time budget, or for an error."""

from __future__ import annotations

import math
import signal
import time
from dataclasses import replace

from isaac_tune.errors import IsaacTuneError, SweepInterrupted
from isaac_tune.model import LONGEST_SAVE, Cause, Outcome
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.live import Display
from isaac_tune.run.outcome import RunEnding
from isaac_tune.sweep.dispatcher import Dispatcher
from isaac_tune.sweep.failures import VoidSweepError
from isaac_tune.sweep.retries import RetryReview
from isaac_tune.sweep.session import Session

# A scheduler may follow SIGTERM with SIGKILL after ten seconds.
_SAVE_SECONDS_AT_A_SIGNAL = 3.0
_SECONDS_TO_END_A_RUN = 5.0
_SAVE_SECONDS_AT_A_STOP = 60.0


class Shutdown:
    def __init__(
        self, session: Session, display: Display, stop: StopRequest, dispatcher: Dispatcher, retry_review: RetryReview
    ) -> None:
        self.reason: str | None = None
        """Set once the shutdown has begun."""
        self.error: IsaacTuneError | None = None
        self._session = session
        self._display = display
        self._stop = stop
        self._dispatcher = dispatcher
        self._retry_review = retry_review
        self._deadline = math.inf

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() >= self._deadline

    @property
    def is_by_signal(self) -> bool:
        return bool(self._stop.signal_number)

    def begin(self, reason: str, error: IsaacTuneError | None = None, ending: RunEnding | None = None) -> None:
        """The first reason and error stay. A later signal only shortens the wait."""
        if self.reason is None:
            self.reason = reason
            self.error = error
            if self._dispatcher.slots.busy:
                self._display.note(f"Ending the runs in flight: {reason}.")
        patience = self._patience_with_a_save()
        deadline = time.monotonic() + patience + _SECONDS_TO_END_A_RUN
        if deadline < self._deadline:
            self._deadline = deadline
            ending = ending or RunEnding(Outcome.INTERRUPTED, reason, Cause.SWEEP)
            self._dispatcher.end_all(replace(ending, patience=patience))

    def abort(self, error: IsaacTuneError) -> None:
        self.begin("the sweep failed", error)
        if isinstance(error, VoidSweepError):  # whatever else was ending the sweep, its scores must not stand
            self.error = error

    def check_for_signal(self) -> None:
        received = self._stop.signal_number
        if not received:
            return
        name = signal.Signals(received).name
        resume = f"Finished runs are kept in {self._session.folder.root}. To resume, run the same command again."
        reason = f"the sweep was stopped by {name}"
        self.begin(reason, SweepInterrupted(f"stopped by {name}. {resume}", received))
        if received != signal.SIGINT and not self._stop.was_asked:  # those two reach the driver alone
            self._retry_review.review_job_end(reason, Cause.SWEEP)

    def _patience_with_a_save(self) -> float:
        if self._stop.was_asked:
            return _SAVE_SECONDS_AT_A_STOP
        return _SAVE_SECONDS_AT_A_SIGNAL if self._stop.signal_number else LONGEST_SAVE

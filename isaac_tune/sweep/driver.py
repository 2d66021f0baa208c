"""The driver's loop: it hands each of the cluster's events to the part that deals with it, and closes the journal."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from isaac_tune.errors import IsaacTuneError, StorageError, SweepFailedError, SweepInterrupted
from isaac_tune.history.history import history_of
from isaac_tune.history.standing import live_figures
from isaac_tune.model import Cause, NoRun, Outcome
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.live import Display
from isaac_tune.report.observers import Observer
from isaac_tune.report.warnings import FIXED_PORT
from isaac_tune.run.blame import is_port_conflict
from isaac_tune.run.outcome import RunEnding
from isaac_tune.store.live_file import encode_live, publish_live
from isaac_tune.store.state import STOPPED_BY_USER
from isaac_tune.sweep.dispatcher import Dispatcher
from isaac_tune.sweep.failures import VoidSweepError, no_winner
from isaac_tune.sweep.recorder import Recorder
from isaac_tune.sweep.retention import losing_runs
from isaac_tune.sweep.retries import RetryReview
from isaac_tune.sweep.session import Session
from isaac_tune.sweep.shutdown import Shutdown
from isaac_tune.sweep.slots import ClusterLost, Event, RunReported, SlotLost, SlotOpened, SlotPool, SlotTable
from isaac_tune.sweep.steering import Steering
from isaac_tune.trainers.checkpoints import delete_checkpoints

_TICK_SECONDS = 300.0
_FAILED_OPENINGS = 5
_SECONDS_WITHOUT_A_SLOT = 120.0


class Driver:
    def __init__(self, session: Session, display: Display, stop: StopRequest, observers: Sequence[Observer]) -> None:
        self._session = session
        self._state = session.state
        self._display = display
        self._observers = observers
        self._background = ThreadPoolExecutor(1, "background")  # a slow disk must not hold up the loop
        self._dispatcher = Dispatcher(session, display, observers)
        self._retry_review = RetryReview(session, display)
        self._shutdown = Shutdown(session, display, stop, self._dispatcher, self._retry_review)
        self._recorder = Recorder(session, display, observers, self._dispatcher, self._retry_review, self._shutdown)
        self._steering = Steering(session, display, self._background)
        self._published: Future[None] | None = None
        self._cluster_error: SweepFailedError | None = None
        self._failed_openings = 0
        self._next_refresh = 0.0
        self._next_complaint = time.monotonic() + _SECONDS_WITHOUT_A_SLOT

    def has_work(self) -> bool:
        return self._dispatcher.has_work()

    def run(self, pool: SlotPool) -> SweepFailedError | None:
        """Return when the sweep is over, and `finish` tells how; or return an error when the pool's cluster is lost."""
        self._dispatcher.slots = SlotTable()
        self._cluster_error = None
        self._refresh(pool)
        while self._goes_on():
            event = pool.next_event(timeout=self._dispatcher.seconds_to_wait())
            if event:
                self._handle(event)
            self._settle_lost_runs()
            self._check_for_an_end()
            if not self._shutdown.reason and not self._retry_review.breakage:
                self._dispatcher.fill_slots(pool)
            if event:
                event.handled.set()
            if time.monotonic() >= self._next_refresh:
                self._refresh(pool)
        return None if self._shutdown.reason else self._cluster_error

    def abort(self, error: IsaacTuneError) -> None:
        self._shutdown.abort(error)

    def finish(self) -> None:
        """Close the journal. Raises unless the sweep finished with a best run."""
        self._shutdown.check_for_signal()
        try:
            for run in self._state.running():
                self._recorder.take_lost(run, self._shutdown.reason or "the sweep ended", Cause.SWEEP)
            error = self._close_journal(self._shutdown.error)
        except StorageError as storage_error:
            error = self._shutdown.error if isinstance(self._shutdown.error, StorageError) else storage_error
        self._background.shutdown()
        if error:
            raise error

    def _close_journal(self, error: IsaacTuneError | None) -> IsaacTuneError | None:
        is_drained = error is None and self._was_cut_short_by_drain()
        if error is None and not is_drained:
            error = no_winner(self._state, self._session.folder)
        self._retain_checkpoints(sweep_is_over=error is None and not is_drained)
        state, reason = "finished", self._shutdown.reason
        if is_drained:
            state, reason = "interrupted", "It was drained. The command that started it resumes it."
        elif isinstance(error, SweepInterrupted):
            state = "interrupted"
        elif error:
            state, reason = "failed", str(error).partition("\n")[0]
        journal = self._session.journal
        journal.append("close", state=state, reason=reason, void=isinstance(error, VoidSweepError), drained=is_drained)
        journal.flush()
        return error

    def _was_cut_short_by_drain(self) -> bool:
        spent = self._session.journal.seconds_spent()
        return self._state.is_draining and self._dispatcher.planner.next_run(self._state, spent) is not NoRun.NO_MORE

    def _goes_on(self) -> bool:
        if self._dispatcher.has_runs_in_flight:
            return not self._shutdown.is_overdue
        if self._shutdown.reason or self._cluster_error:
            return False
        return self.has_work()

    def _handle(self, event: Event) -> None:
        if isinstance(event, SlotOpened):
            self._dispatcher.slots.add(event.slot)
            self._failed_openings = 0
        elif isinstance(event, RunReported) and event.run_id in self._dispatcher.slots.busy:
            self._take_report(event)
        elif isinstance(event, SlotLost):
            self._lose_slot(event)
        elif isinstance(event, ClusterLost):
            self._lose_cluster(event)

    def _take_report(self, report: RunReported) -> None:
        run, slots = self._state.runs[report.run_id], self._dispatcher.slots
        if report.progress:
            self._recorder.take_progress(run, report.progress, is_last=report.result is not None)
        if report.result is None:
            return
        quarantined = slots.release(run.id, report.result)
        if quarantined:
            self._display.note(f"warning: a slot on {quarantined.node} keeps failing, and is not used for a while.")
        if is_port_conflict(report.result) and slots.runs_one_at_a_time(run.node):
            self._recorder.warn(f"{FIXED_PORT} Runs on {run.node} now go one at a time.")
        self._recorder.take_result(run, report.result)
        self._retain_checkpoints(sweep_is_over=False)

    def _lose_slot(self, event: SlotLost) -> None:
        dispatcher = self._dispatcher
        if event.slot is None:
            self._failed_openings += 1
            if self._failed_openings >= _FAILED_OPENINGS + self._state.slots and dispatcher.slots.is_empty:
                fix = "Install the same version of isaac_tune on every node."
                raise SweepFailedError(f"Ray cannot start a worker: {event.reason}\n{fix}")
            return
        run_id = dispatcher.slots.lose(event.slot)
        if run_id:
            dispatcher.lost.add(run_id, event.reason)
        self._retry_review.review_job_end(event.reason, Cause.MACHINE, event.slot.node)
        dispatcher.reconsider()

    def _lose_cluster(self, event: ClusterLost) -> None:
        for run_id in self._dispatcher.slots.busy:
            self._dispatcher.lost.add(run_id, "its cluster was lost")
        self._dispatcher.slots = SlotTable()
        self._cluster_error = SweepFailedError(
            f"Ray failed: {event.reason}\nFinished runs are kept: run the same command again."
        )

    def _settle_lost_runs(self) -> None:
        for run_id, reason in self._dispatcher.lost.take_quiet():
            self._recorder.take_lost(self._state.runs[run_id], reason, Cause.MACHINE)

    def _check_for_an_end(self) -> None:
        shutdown, dispatcher = self._shutdown, self._dispatcher
        shutdown.check_for_signal()
        is_time_spent = self._session.journal.seconds_spent() >= (self._session.sweep.time_budget or math.inf)
        if is_time_spent and not dispatcher.only_evaluates():  # without its scores, the training would be worth nothing
            shutdown.begin("the time budget ran out")
        if self._retry_review.breakage and not dispatcher.has_runs_in_flight:
            shutdown.begin("something outside the project was broken", self._retry_review.breakage)
        for observer in self._observers:
            reason = observer.reason_to_end_sweep()
            if reason:
                shutdown.begin(reason, ending=RunEnding(Outcome.STOPPED, reason, Cause.STOPPER))

    def _retain_checkpoints(self, sweep_is_over: bool) -> None:
        session = self._session
        if session.sweep.keep_checkpoints == "all":
            return
        keep = int(session.sweep.keep_checkpoints.split()[1])
        for run in losing_runs(self._state, session.folder, keep, sweep_is_over):
            session.journal.append("checkpoints_deleted", run=run.id)
            work = session.folder.run(run.id).work
            self._background.submit(delete_checkpoints, work, session.sweep.profiles.checkpoints)

    def _refresh(self, pool: SlotPool) -> None:
        self._next_refresh = time.monotonic() + 1.0
        if not self._shutdown.reason and self._steering.poll():
            self._follow_steering()
        self._size_pool(pool)
        self._complain_of_no_slot()
        self._show_progress()
        for observer in self._observers:
            observer.tick()

    def _follow_steering(self) -> None:
        self._dispatcher.reconsider()
        for run_id in self._dispatcher.slots.busy:
            if self._state.runs[run_id].is_asked_to_stop:
                self._dispatcher.end_run(run_id, RunEnding(Outcome.STOPPED, STOPPED_BY_USER, Cause.USER))

    def _size_pool(self, pool: SlotPool) -> None:
        most_slots = self._session.sweep.max_concurrent or 10**6
        busy = len(self._dispatcher.slots.busy)
        needed = busy if self._shutdown.reason else self._dispatcher.slots_needed()
        pool.want(int(min(needed, most_slots)))
        slots = max(1, busy, min(pool.capacity(), most_slots))
        if slots != self._state.slots or time.time() - self._state.last_time > _TICK_SECONDS:
            self._session.journal.append("slots", slots=slots)  # repeated so that a killed driver's time is counted

    def _complain_of_no_slot(self) -> None:
        if self._dispatcher.slots.is_empty:
            if time.monotonic() < self._next_complaint:
                return
            self._display.note("Waiting for a slot: the cluster is in use, or its nodes are still to come.")
        self._next_complaint = time.monotonic() + _SECONDS_WITHOUT_A_SLOT

    def _show_progress(self) -> None:
        state, planner = self._state, self._dispatcher.planner
        running = [state.runs[run_id] for run_id in self._dispatcher.slots.busy]
        figures = {run.id: live_figures(history_of(state), run) for run in running}
        seconds_left = planner.seconds_left(state, self._session.journal.seconds_spent())
        if self._published is None or self._published.done():
            content = encode_live(running, figures, seconds_left)
            self._published = self._background.submit(publish_live, self._session.folder, content)
        self._display.refresh(state, figures, planner.planned_runs(state), seconds_left)

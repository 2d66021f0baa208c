"""The driver's loop: it gives free slots the planner's runs, journals what comes back, and ends the sweep cleanly."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from isaac_tune.config.sweep import trainer_of
from isaac_tune.errors import IsaacTuneError, StorageError, SweepFailedError, SweepInterrupted
from isaac_tune.history.history import history_of
from isaac_tune.history.standing import live_figures
from isaac_tune.model import LONGEST_SAVE, Cause, NoRun, OtherEnds, Outcome, Progress, RunPlan, RunResult
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.live import Display
from isaac_tune.report.objective_warnings import score_problems
from isaac_tune.report.observers import Observer
from isaac_tune.report.warnings import FIXED_PORT
from isaac_tune.run.blame import is_port_conflict
from isaac_tune.run.ending import RunEnding
from isaac_tune.search.planner import Planner
from isaac_tune.store.live_file import encode_live, publish_live
from isaac_tune.store.lost_results import lost_result
from isaac_tune.store.state import STOPPED_BY_USER, Run
from isaac_tune.sweep.background_proposer import BackgroundProposer
from isaac_tune.sweep.evaluations import PendingEvaluations
from isaac_tune.sweep.excuses import as_interrupted
from isaac_tune.sweep.failures import FailureWatch, VoidSweepError, no_winner
from isaac_tune.sweep.false_scores import find_false_scores
from isaac_tune.sweep.lost_runs import LostRuns, recover_result
from isaac_tune.sweep.retention import losing_runs
from isaac_tune.sweep.reviewer import Reviewer
from isaac_tune.sweep.session import Session
from isaac_tune.sweep.slot_table import SlotTable
from isaac_tune.sweep.slots import (
    LONGEST_START_DELAY,
    ClusterLost,
    Event,
    RunReported,
    Slot,
    SlotLost,
    SlotOpened,
    SlotPool,
)
from isaac_tune.sweep.steering import Steering
from isaac_tune.text import number
from isaac_tune.trainers.checkpoints import delete_checkpoints

# A scheduler may follow SIGTERM with SIGKILL after ten seconds.
_SAVE_SECONDS_AT_A_SIGNAL = 3.0
_SECONDS_TO_END_A_RUN = 5.0
_SAVE_SECONDS_AT_A_STOP = 60.0
_TICK_SECONDS = 300.0
_FAILED_OPENINGS = 5
_SECONDS_WITHOUT_A_SLOT = 120.0
_DRAINED: dict[str, str | bool | None] = {
    "state": "interrupted",
    "reason": "It was drained. The command that started it resumes it.",
    "drained": True,
}


class Driver:
    def __init__(self, session: Session, display: Display, stop: StopRequest, observers: Sequence[Observer]) -> None:
        self._session, self._display, self._stop, self._observers = session, display, stop, observers
        self._sweep, self._state = session.sweep, session.state
        self._proposer = BackgroundProposer()
        self._planner = Planner(
            self._sweep,
            self._state.seed,
            proposer=self._proposer,
            guides=self._state.guides,
            plans=session.longer_runs.plans if session.longer_runs else (),
        )
        self._background = ThreadPoolExecutor(1, "background")  # a slow disk must not hold up the loop
        self._published: Future[None] | None = None
        self._failures = FailureWatch(session.folder, self._sweep.max_log_extraction_errors)
        self._slots = SlotTable()
        self._lost = LostRuns(session.folder)
        self._reviewer = Reviewer(session, display)
        self._steering = Steering(session, display, self._background)
        self._evaluations = PendingEvaluations(self._state)
        self._warnings: set[str] = set()
        self._other_ends: dict[str, OtherEnds] = {}
        """What each run in flight was last told."""
        self._cluster_error: SweepFailedError | None = None
        self._ending: dict[str, Cause | None] = {}
        """The runs that were told to end, and by whom."""
        self._pruned_at: dict[str, float] = {}
        self._answer: RunPlan | NoRun | None = None
        """The planner's answer for the next free slot, until a run starts or ends. NOT_YET is never kept."""
        self._error: IsaacTuneError | None = None
        self._wind_down_reason: str | None = None
        self._deadline = math.inf
        self._next_start = self._next_refresh = 0.0
        self._failed_openings = 0
        self._next_complaint = time.monotonic() + _SECONDS_WITHOUT_A_SLOT

    def has_work(self) -> bool:
        return bool(self._to_evaluate()) or self._next_run() is not NoRun.NO_MORE

    def run(self, pool: SlotPool) -> SweepFailedError | None:
        """Return when the sweep is over, and `finish` tells how; or return an error when the pool's cluster is lost."""
        self._slots, self._cluster_error = SlotTable(), None
        self._refresh(pool)
        while self._goes_on():
            if event := pool.next_event(timeout=self._patience()):
                self._handle(event)
            for run_id, reason in self._lost.take_quiet():
                self._settle_lost(self._state.runs[run_id], reason, Cause.MACHINE)
            self._check_for_an_end()
            self._fill_slots(pool)
            if event:
                event.handled.set()
            if time.monotonic() >= self._next_refresh:
                self._refresh(pool)
        return None if self._wind_down_reason else self._cluster_error

    def abort(self, error: IsaacTuneError) -> None:
        self._wind_down("the sweep failed", error)
        if isinstance(error, VoidSweepError):  # whatever else was ending the sweep, its scores must not stand
            self._error = error

    def finish(self) -> None:
        """Close the journal. Raises unless the sweep finished with a best run."""
        session = self._session
        self._check_for_signal()
        try:
            for run in self._state.running():
                self._settle_lost(run, self._wind_down_reason or "the sweep ended", Cause.SWEEP)
            is_drained = self._error is None and self._was_cut_short_by_drain()
            if not is_drained:
                self._error = self._error or no_winner(self._state, session.folder)
            self._retain_checkpoints(sweep_is_over=self._error is None and not is_drained)
            session.journal.append("close", **(_DRAINED if is_drained else self._closing()))
            session.journal.flush()
        except StorageError as error:
            self._error = self._error if isinstance(self._error, StorageError) else error
        self._background.shutdown()
        if self._error:
            raise self._error

    def _was_cut_short_by_drain(self) -> bool:
        spent = self._session.journal.seconds_spent()
        return self._state.is_draining and self._planner.next_run(self._state, spent) is not NoRun.NO_MORE

    def _closing(self) -> dict[str, str | bool | None]:
        if self._error is None or isinstance(self._error, SweepInterrupted):
            return {"state": "interrupted" if self._error else "finished", "reason": self._wind_down_reason}
        reason = str(self._error).partition("\n")[0]
        return {"state": "failed", "reason": reason, "void": isinstance(self._error, VoidSweepError)}

    def _goes_on(self) -> bool:
        if self._wind_down_reason:
            return bool(self._slots.busy or self._lost) and time.monotonic() < self._deadline
        return bool(self._slots.busy or self._lost) or (self._cluster_error is None and self.has_work())

    def _patience(self) -> float:
        until_next_start = self._next_start - time.monotonic()
        if self._slots.free and self._proposer.is_working:
            return 0.01
        return min(0.25, until_next_start) if self._slots.free and until_next_start > 0 else 0.25

    def _handle(self, event: Event) -> None:
        if isinstance(event, SlotOpened):
            self._slots.add(event.slot)
            self._failed_openings = 0
        elif isinstance(event, RunReported) and event.run_id in self._slots.busy:
            run = self._state.runs[event.run_id]
            if event.progress:
                self._take_progress(run, event.progress, is_last=event.result is not None)
            if event.result and run.result:
                self._slots.release(run.id, event.result)
                self._take_evaluation(run, event.result)
            elif event.result:
                if quarantined := self._slots.release(run.id, event.result):
                    self._display.note(
                        f"warning: a slot on {quarantined.node} keeps failing, and is not used for a while."
                    )
                if is_port_conflict(event.result) and self._slots.runs_one_at_a_time(run.node):
                    self._warn(f"{FIXED_PORT} Runs on {run.node} now go one at a time.")
                self._take_result(run, event.result)
        elif isinstance(event, SlotLost):
            self._lose_slot(event)
        elif isinstance(event, ClusterLost):
            for run_id in self._slots.busy:
                self._lost.add(run_id, "its cluster was lost")
            self._slots = SlotTable()
            self._cluster_error = SweepFailedError(
                f"Ray failed: {event.reason}\nFinished runs are kept: run the same command again."
            )

    def _take_progress(self, run: Run, progress: Progress, is_last: bool) -> None:
        if run.live is None:
            return
        if progress.continued and not run.continued:
            self._display.note(f"run {run.id} goes on from the checkpoint of run {progress.continued.run}")
        run.live.add(progress)
        if progress.mistakes:
            self.abort(VoidSweepError("\n".join(progress.mistakes)))
        if progress.usage and progress.usage.waits_at:
            self._warn(f"waits at {progress.usage.waits_at}", subject=f"run {run.id} ")
        for warning in progress.warnings:
            self._warn(warning, subject=f"run {run.id}: ")
        reasons = [observer.run_progressed(run) for observer in self._observers]
        if run.id in self._ending:
            return
        if not is_last and (reason := next(filter(None, reasons), None)):
            self._end_run(run.id, RunEnding(Outcome.STOPPED, reason, Cause.STOPPER))
        elif progress.points and (decision := self._planner.judge(self._state, run)):
            self._pruned_at[run.id] = decision.rung  # for a run that is over too, so that timing changes no proposal
            self._end_run(run.id, RunEnding(Outcome.STOPPED, decision.reason, Cause.PRUNER))

    def _take_result(self, run: Run, result: RunResult) -> None:
        self._check_for_signal()
        if self._stop.signal_number and result.cause is Cause.MACHINE:
            # A scheduler signals every process of a job at once.
            result = as_interrupted(result, str(self._wind_down_reason), Cause.SWEEP)
        self._session.record_end(run, replace(result, pruned_at=self._pruned_at.pop(run.id, None)))
        self._ending.pop(run.id, None)
        self._other_ends.pop(run.id, None)
        self._answer = None
        self._display.run_ended(run)
        for warning in result.warnings:
            self._warn(warning, subject=f"run {run.id}: ")
        self._warn_of_score(run)
        self._stop_at_false_scores(run)
        self._reviewer.review_end(run)
        self._check_for_signal()
        for observer in self._observers:
            observer.run_ended(run)
        if error := self._failures.check(run, self._state.slots, bool(history_of(self._state).eligible)):
            self.abort(error)
        self._inform_running()
        self._retain_checkpoints(sweep_is_over=False)

    def _take_evaluation(self, run: Run, result: RunResult | None) -> None:
        """Of a run that had trained before. None if it was lost."""
        self._ending.pop(run.id, None)
        self._answer = None
        if run.result and result and result.evaluation and not result.evaluation.is_pending:
            self._session.record_end(run, replace(result, pruned_at=run.result.pruned_at))
            self._display.note(f"run {run.id} was evaluated: score {number(run.score)}")
            self._warn_of_score(run)
            self._stop_at_false_scores(run)

    def _stop_at_false_scores(self, run: Run) -> None:
        """If no true score is left, the sweep starts afresh next time. Otherwise the false ones are run again."""
        history = history_of(self._state)
        found = (
            None if self._session.longer_runs else find_false_scores(run, history, self._sweep, self._session.folder)
        )
        if found is None:
            return
        if set(history.completed) <= set(found.runs):
            self.abort(VoidSweepError(found.message))
            return
        for each in found.runs:
            assert each.result
            result = as_interrupted(each.result, "its checkpoint was not its own", Cause.SWEEP)
            self._session.record_end(each, replace(result, failed_to_continue=True, checkpoint=None))
        self.abort(SweepFailedError(found.message))

    def _warn_of_score(self, run: Run) -> None:
        for text in score_problems(run, history_of(self._state)):
            self._warn(text, subject=f"run {run.id}: ")

    def _inform_running(self) -> None:
        ends = history_of(self._state).ends
        for run_id, slot in self._slots.busy.items():
            other_ends = ends.for_monitor(self._state.runs[run_id])
            if run_id in self._other_ends and other_ends != self._other_ends[run_id]:
                self._other_ends[run_id] = other_ends
                slot.inform(run_id, other_ends)

    def _warn(self, text: str, subject: str = "") -> None:
        """Once, for the first run that it is true of."""
        if text not in self._warnings:
            self._warnings.add(text)
            self._display.note(f"warning: {subject}{text}")

    def _lose_slot(self, event: SlotLost) -> None:
        if event.slot is None:
            self._failed_openings += 1
            if self._failed_openings >= _FAILED_OPENINGS + self._state.slots and self._slots.is_empty:
                fix = "Install the same version of isaac_tune on every node."
                raise SweepFailedError(f"Ray cannot start a worker: {event.reason}\n{fix}")
        elif run_id := self._slots.lose(event.slot):
            self._lost.add(run_id, event.reason)
        if event.slot:
            self._reviewer.review_job_end(event.reason, Cause.MACHINE, event.slot.node)
            self._answer = None

    def _settle_lost(self, run: Run, reason: str, cause: Cause) -> None:
        if run.result:
            self._take_evaluation(run, None)
            return
        recovered = recover_result(run, self._session.spec_for(run))
        self._take_result(run, recovered or lost_result(run, reason, cause, ended=time.time()))

    def _in_flight(self) -> set[str]:
        return {*self._slots.busy, *self._lost}

    def _to_evaluate(self) -> list[Run]:
        return self._evaluations.waiting(self._in_flight())

    def _only_evaluates(self) -> bool:
        """Whether no run trains, and runs that have trained earlier still need their scores."""
        runs = [*self._to_evaluate(), *(self._state.runs[run_id] for run_id in self._in_flight())]
        return bool(runs) and all(run.result for run in runs)

    def _next_run(self) -> RunPlan | NoRun:
        if any(self._state.runs[run_id].result for run_id in self._slots.busy):
            return NoRun.NOT_YET  # an earlier run is being evaluated, and its score may change the choice
        if self._answer in (None, NoRun.NOT_YET):
            ask = self._planner.next_while_draining if self._state.is_draining else self._planner.next_run
            self._answer = ask(self._state, self._session.journal.seconds_spent())
        return self._answer or NoRun.NOT_YET

    def _fill_slots(self, pool: SlotPool) -> None:
        self._slots.admit_new(except_on={self._state.runs[run_id].node for run_id in self._lost})
        self._slots.release_quarantined()
        while (slot := self._slots.next_free()) and self._may_start():
            if trained := self._to_evaluate():
                self._evaluate(trained[0], self._slots.next_free(preferred_node=trained[0].node) or slot)
                continue
            plan = self._next_run()
            if plan is NoRun.NO_MORE:
                pool.want(len(self._slots.busy))
                self._slots.close_spare()
            if not isinstance(plan, RunPlan):
                return
            home = self._session.node_of_checkpoint(plan)
            if home and not self._slots.has_slot_on(home) and time.monotonic() < self._slots.all_open_by:
                return  # its checkpoint may be on that node alone
            self._start(plan, self._slots.next_free(preferred_node=home) or slot)
            if self._proposer.is_slow and self._state.slots > 1:
                self._next_run()  # better a proposal that misses the latest result than a slot that waits for one

    def _may_start(self) -> bool:
        return not self._wind_down_reason and not self._reviewer.breakage and time.monotonic() >= self._next_start

    def _start(self, plan: RunPlan, slot: Slot) -> None:
        run = self._session.record_launch(plan, slot.node)
        spec = self._session.spec_for(run, slot.cpus, slot.gpus)
        slot.start(run.id, spec)
        self._slots.assign(run.id, slot)
        self._other_ends[run.id] = spec.other_ends
        self._answer = None
        if self._sweep.start_interval:
            self._next_start = time.monotonic() + self._sweep.start_interval + LONGEST_START_DELAY
        self._display.run_started(run)
        for observer in self._observers:
            observer.run_started(run)

    def _evaluate(self, run: Run, slot: Slot) -> None:
        slot.start(run.id, replace(self._session.spec_for(run, slot.cpus, slot.gpus), trained=run.result))
        self._slots.assign(run.id, slot)
        self._evaluations.note_start(run)
        self._answer = None

    def _end_run(self, run_id: str, ending: RunEnding) -> None:
        """A run that completes in spite of the pruner goes on to its evaluation, which others may still end."""
        if self._ending.get(run_id, Cause.PRUNER) is Cause.PRUNER:
            self._ending[run_id] = ending.cause
            self._slots.busy[run_id].end(run_id, ending)

    def _check_for_signal(self) -> None:
        if received := self._stop.signal_number:
            name = signal.Signals(received).name
            resume = f"Finished runs are kept in {self._session.folder.root}. To resume, run the same command again."
            reason = f"the sweep was stopped by {name}"
            self._wind_down(reason, SweepInterrupted(f"stopped by {name}. {resume}", received))
            if received != signal.SIGINT and not self._stop.was_asked:  # those two reach the driver alone
                self._reviewer.review_job_end(reason, Cause.SWEEP)

    def _check_for_an_end(self) -> None:
        self._check_for_signal()
        is_time_spent = self._session.journal.seconds_spent() >= (self._sweep.time_budget or math.inf)
        if is_time_spent and not self._only_evaluates():  # without its scores, the training would be worth nothing
            self._wind_down("the time budget ran out")
        if self._reviewer.breakage and not (self._slots.busy or self._lost):
            self._wind_down("something outside the project was broken", self._reviewer.breakage)
        for observer in self._observers:
            if reason := observer.reason_to_end_sweep():
                self._wind_down(reason, ending=RunEnding(Outcome.STOPPED, reason, Cause.STOPPER))

    def _wind_down(self, reason: str, error: IsaacTuneError | None = None, ending: RunEnding | None = None) -> None:
        if self._wind_down_reason is None:
            self._wind_down_reason, self._error = reason, error
            if self._slots.busy:
                self._display.note(f"Ending the runs in flight: {reason}.")
        patience = self._patience_with_a_save()
        deadline = time.monotonic() + patience + _SECONDS_TO_END_A_RUN
        if deadline < self._deadline:  # a signal shortens a wind-down that has begun
            self._deadline = deadline
            ending = replace(ending or RunEnding(Outcome.INTERRUPTED, reason, Cause.SWEEP), patience=patience)
            for run_id, slot in self._slots.busy.items():
                self._ending[run_id] = ending.cause
                slot.end(run_id, ending)

    def _patience_with_a_save(self) -> float:
        if self._stop.was_asked:
            return _SAVE_SECONDS_AT_A_STOP
        return _SAVE_SECONDS_AT_A_SIGNAL if self._stop.signal_number else LONGEST_SAVE

    def _retain_checkpoints(self, sweep_is_over: bool) -> None:
        if self._sweep.keep_checkpoints != "all":
            patterns = trainer_of(self._sweep).resolved.checkpoints
            keep = int(self._sweep.keep_checkpoints.split()[1])
            for run in losing_runs(self._state, self._session.folder, keep, sweep_is_over):
                self._session.journal.append("checkpoints_deleted", run=run.id)
                self._background.submit(delete_checkpoints, self._session.folder.run(run.id).work, patterns)

    def _refresh(self, pool: SlotPool) -> None:
        state, journal = self._state, self._session.journal
        self._next_refresh = time.monotonic() + 1.0
        if not self._wind_down_reason and self._steering.poll():
            self._follow_steering()
        most_slots = self._sweep.max_concurrent or 10**6
        pool.want(int(min(self._slots_needed(), most_slots)))
        slots = max(1, len(self._slots.busy), min(pool.capacity(), most_slots))
        if slots != state.slots or time.time() - state.last_time > _TICK_SECONDS:
            journal.append("slots", slots=slots)  # repeated so that a killed driver's time is counted
        if not self._slots.is_empty or time.monotonic() > self._next_complaint:
            self._next_complaint = time.monotonic() + _SECONDS_WITHOUT_A_SLOT
            if self._slots.is_empty:
                self._display.note("Waiting for a slot: the cluster is in use, or its nodes are still to come.")
        self._show_progress()
        for observer in self._observers:
            observer.tick()

    def _slots_needed(self) -> float:
        if self._wind_down_reason:
            return len(self._slots.busy)
        needed = len(self._slots.busy) + len(self._to_evaluate())
        if self._answer is NoRun.NO_MORE:
            return needed
        unspent = self._planner.planned_runs(self._state) - history_of(self._state).runs_used
        return max(1, needed + max(0, unspent))

    def _follow_steering(self) -> None:
        self._answer = None
        for run_id in self._slots.busy:
            if self._state.runs[run_id].is_asked_to_stop:
                self._end_run(run_id, RunEnding(Outcome.STOPPED, STOPPED_BY_USER, Cause.USER))

    def _show_progress(self) -> None:
        state = self._state
        running = [state.runs[run_id] for run_id in self._slots.busy]
        figures = {run.id: live_figures(history_of(state), run) for run in running}
        seconds_left = self._planner.seconds_left(state, self._session.journal.seconds_spent())
        if self._published is None or self._published.done():
            content = encode_live(running, figures, seconds_left)
            self._published = self._background.submit(publish_live, self._session.folder, content)
        self._display.refresh(state, figures, self._planner.planned_runs(state), seconds_left)

"""Takes in what runs report: it journals their ends, warns, and draws the consequences for the sweep."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from isaac_tune.errors import SweepFailedError
from isaac_tune.history.history import history_of
from isaac_tune.model import Cause, Outcome, Progress, RunResult
from isaac_tune.report.diagnosis import diagnosis_lines, findings_of_run
from isaac_tune.report.live import Display
from isaac_tune.report.observers import Observer
from isaac_tune.report.warnings import score_problems
from isaac_tune.run.blame import as_interrupted
from isaac_tune.run.outcome import RunEnding
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import lost_result
from isaac_tune.sweep.dispatcher import Dispatcher
from isaac_tune.sweep.failures import FailureWatch, VoidSweepError
from isaac_tune.sweep.false_scores import find_false_scores
from isaac_tune.sweep.resume import recover_result
from isaac_tune.sweep.retries import RetryReview
from isaac_tune.sweep.session import Session
from isaac_tune.sweep.shutdown import Shutdown
from isaac_tune.text import number


class Recorder:
    def __init__(
        self,
        session: Session,
        display: Display,
        observers: Sequence[Observer],
        dispatcher: Dispatcher,
        retry_review: RetryReview,
        shutdown: Shutdown,
    ) -> None:
        self._session = session
        self._state = session.state
        self._display = display
        self._observers = observers
        self._dispatcher = dispatcher
        self._retry_review = retry_review
        self._shutdown = shutdown
        self._failures = FailureWatch(session.folder, session.sweep)
        self._warnings: set[str] = set()
        self._told_faults: set[str] = set()
        self._pruned_at: dict[str, float] = {}

    def take_progress(self, run: Run, progress: Progress, is_last: bool) -> None:
        if run.live is None:
            return
        if progress.continued and not run.continued:
            self._display.note(f"run {run.id} goes on from the checkpoint of run {progress.continued.run}")
        run.live.add(progress)
        if progress.mistakes:
            self._shutdown.abort(VoidSweepError("\n".join(progress.mistakes)))
        if progress.usage and progress.usage.waits_at:
            self.warn(f"waits at {progress.usage.waits_at}", subject=f"run {run.id} ")
        for warning in progress.warnings:
            self.warn(warning, subject=f"run {run.id}: ")
        self._tell_faults_of_defaults(run)
        reasons_to_stop = list(filter(None, [observer.run_progressed(run) for observer in self._observers]))
        if self._dispatcher.is_ending(run.id):
            return
        if reasons_to_stop and not is_last:
            self._dispatcher.end_run(run.id, RunEnding(Outcome.STOPPED, reasons_to_stop[0], Cause.STOPPER))
        elif progress.points:
            self._prune_if_hopeless(run)

    def take_result(self, run: Run, result: RunResult) -> None:
        if run.result:
            self._take_evaluation(run, result)
            return
        self._shutdown.check_for_signal()
        if self._shutdown.is_by_signal and result.cause is Cause.MACHINE:
            # A scheduler signals every process of a job at once.
            result = as_interrupted(result, str(self._shutdown.reason), Cause.SWEEP)
        self._session.record_end(run, replace(result, pruned_at=self._pruned_at.pop(run.id, None)))
        self._dispatcher.note_end(run.id)
        self._display.run_ended(run)
        for warning in result.warnings:
            self.warn(warning, subject=f"run {run.id}: ")
        self._tell_faults_of_defaults(run)
        self._check_score(run)
        self._retry_review.review_end(run)
        self._shutdown.check_for_signal()
        for observer in self._observers:
            observer.run_ended(run)
        has_usable_run = bool(history_of(self._state).scores.eligible)
        error = self._failures.check(run, self._state.slots, has_usable_run)
        if error:
            self._shutdown.abort(error)

    def take_lost(self, run: Run, reason: str, cause: Cause) -> None:
        if run.result:  # only its evaluation was lost
            self._dispatcher.note_end(run.id)
            return
        recovered = recover_result(run, self._session.spec_for(run))
        self.take_result(run, recovered or lost_result(run, reason, cause, ended=time.time()))

    def warn(self, text: str, subject: str = "") -> None:
        """Each warning is shown once, for the first run that it is true of."""
        if text not in self._warnings:
            self._warnings.add(text)
            self._display.note(f"warning: {subject}{text}")

    def _tell_faults_of_defaults(self, run: Run) -> None:
        """A task that is broken as it ships spoils the whole night. Other runs are expected to fail now and then."""
        new = [each for each in run.findings if each.severity == "fault" and each.summary not in self._told_faults]
        if run.plan.params or not new:
            return
        for finding in findings_of_run(self._state, self._session.folder, run, "defaults", new):
            self._told_faults.add(finding.summary)
            for line in diagnosis_lines([finding]):
                self._display.note(line)
            for observer in self._observers:
                observer.defaults_have_fault(finding)

    def _prune_if_hopeless(self, run: Run) -> None:
        decision = self._dispatcher.planner.judge(self._state, run)
        if decision:
            self._pruned_at[run.id] = decision.rung  # for a run that is over too, so that timing changes no proposal
            self._dispatcher.end_run(run.id, RunEnding(Outcome.STOPPED, decision.reason, Cause.PRUNER))

    def _take_evaluation(self, run: Run, result: RunResult) -> None:
        """Take in the evaluation of a run that had trained before."""
        assert run.result
        self._dispatcher.note_end(run.id)
        if result.evaluation is None or result.evaluation.is_pending:
            return
        self._session.record_end(run, replace(result, pruned_at=run.result.pruned_at))
        self._display.note(f"run {run.id} was evaluated: score {number(run.score)}")
        self._check_score(run)

    def _check_score(self, run: Run) -> None:
        for text in score_problems(run, history_of(self._state)):
            self.warn(text, subject=f"run {run.id}: ")
        if not self._session.longer_runs:
            self._stop_at_false_scores(run)

    def _stop_at_false_scores(self, run: Run) -> None:
        """If no true score is left, the sweep starts afresh next time. Otherwise the false ones are run again."""
        history = history_of(self._state)
        found = find_false_scores(run, history, self._session.sweep, self._session.folder)
        if found is None:
            return
        if set(history.completed) <= set(found.runs):
            self._shutdown.abort(VoidSweepError(found.message))
            return
        for each in found.runs:
            assert each.result
            result = as_interrupted(each.result, "its checkpoint was not its own", Cause.SWEEP)
            self._session.record_end(each, replace(result, failed_to_continue=True, checkpoint=None))
        self._shutdown.abort(SweepFailedError(found.message))

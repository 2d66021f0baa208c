"""A user's `tune.Stopper` and `ProgressReporter`, fed as Isaac Lab's tuner fed them."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ray import tune
from ray.tune.experiment import Trial

from isaac_tune.cluster import ray_internals
from isaac_tune.cluster.trainable import EXTRACTION_ERROR_FLAG, SECONDS_PER_RESULT
from isaac_tune.compat.loading import describe_failure
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.model import Outcome
from isaac_tune.report.live import Display
from isaac_tune.report.observers import Observer
from isaac_tune.store.state import Run, SweepState


class TuneHooks(Observer):
    """Results come every two seconds, and `training_iteration` counts them, so Stoppers fire when they used to.

    An exception in a hook is reported once, and costs the sweep nothing.
    """

    def __init__(self, sweep: ResolvedSweep, stopper: Any, reporter: Any, display: Display) -> None:
        self._sweep, self._stopper, self._reporter, self._display = sweep, stopper, reporter, display
        self._trials: dict[str, Trial] = {}
        self._latest: dict[str, dict[str, Any]] = {}
        self._last_result_time: dict[str, float] = {}
        self._results: Counter[str] = Counter()
        self._reported_failures: set[str] = set()

    def sweep_started(self, state: SweepState) -> None:
        for run in state.runs.values():
            self.run_started(run)
            self._close_trial(run)
        if self._reporter:
            metric, total = sanitise_tag(self._sweep.metric or "") or None, self._sweep.run_budget
            with self._guarding(self._reporter):
                self._reporter.setup(start_time=time.time(), total_samples=total, metric=metric, mode=self._sweep.mode)

    def run_started(self, run: Run) -> None:
        values = self._sweep.space.fixed | run.plan.params
        config: dict[str, dict[str, Any]] = {}
        searched: dict[str, Any] = {}
        for section in ("runner_args", "hydra_args"):
            config[section] = {key: values[key] for key in self._sweep.keys(section) if key in values}
            searched |= {f"{section}/{key}": values[key] for key in config[section] if key in run.plan.params}
        trial = ray_internals.stub_trial(run.id, config, searched)
        trial.status = Trial.RUNNING
        self._trials[run.id] = trial

    def run_progressed(self, run: Run) -> str | None:
        if not (run.live and run.live.progress):
            return None
        self._latest[run.id] = dict(run.live.progress.latest)
        if not run.curve.count or time.monotonic() - self._last_result_time.get(run.id, -math.inf) < SECONDS_PER_RESULT:
            return None
        self._last_result_time[run.id] = time.monotonic()
        return f"{type(self._stopper).__name__} stopped it" if self._should_stop(self._next_result(run)) else None

    def run_ended(self, run: Run) -> None:
        self._should_stop(self._close_trial(run))  # the Stopper may count ended runs, for `stop_all`

    def reason_to_end_sweep(self) -> str | None:
        with self._guarding(self._stopper):
            if self._stopper and self._stopper.stop_all():
                return f"{type(self._stopper).__name__} ended the sweep"
        return None

    def tick(self, done: bool = False) -> None:
        trials = list(self._trials.values())
        with self._guarding(self._reporter):
            if self._reporter and trials and self._reporter.should_report(trials, done=done):
                with ray_internals.verbose_reporters_in_this_thread():
                    self._reporter.report(trials, done)

    def sweep_ended(self) -> None:
        self.tick(done=True)

    def _should_stop(self, result: dict[str, Any]) -> bool:
        with self._guarding(self._stopper):
            return bool(self._stopper and self._stopper(result["trial_id"], result))
        return False

    def _next_result(self, run: Run) -> dict[str, Any]:
        trial = self._trials[run.id]
        result: dict[str, Any] = {sanitise_tag(tag): value for tag, value in self._latest.get(run.id, {}).items()}
        ray_internals.set_last_result(trial, result)
        self._results[run.id] += 1
        result.update(
            training_iteration=self._results[run.id],
            time_total_s=run.seconds or time.time() - run.launched,
            timestamp=int(time.time()),
            trial_id=run.id,
            config=trial.config,
            done=run.result is not None,
        )
        return result

    def _close_trial(self, run: Run) -> dict[str, Any]:
        result = self._next_result(run)
        self._latest.pop(run.id, None)
        if run.result:
            if metric := run.result.metric or self._sweep.metric:
                result.setdefault(sanitise_tag(metric), math.nan if run.score is None else run.score)
            result["outcome"] = run.result.outcome.value
            if run.result.logs_missing:
                result[EXTRACTION_ERROR_FLAG] = True
        went_well = run.outcome in (Outcome.COMPLETED, Outcome.STOPPED, Outcome.INTERRUPTED)
        self._trials[run.id].status = Trial.TERMINATED if went_well else Trial.ERROR
        return result

    @contextmanager
    def _guarding(self, hook: Any) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (name := type(hook).__name__) not in self._reported_failures:
                self._reported_failures.add(name)
                self._display.note(
                    f"warning: {name} failed, and is ignored wherever it does: {describe_failure(error)}"
                )


class LogExtractionErrorStopper(tune.Stopper):
    """For your own Tuner: stops every trial once more than `max_errors` have failed to find their logs."""

    def __init__(self, max_errors: int) -> None:
        self.max_errors = max_errors
        self.error_count = 0

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        self.error_count += bool(result.get(EXTRACTION_ERROR_FLAG))
        return False

    def stop_all(self) -> bool:
        return self.error_count > self.max_errors


class ProcessCleanupCallback(tune.Callback):
    """Does nothing, and exists for old scripts. A trainer's processes end with its trial in any case."""

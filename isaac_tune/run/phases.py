"""All that a slot does for one run: a probe if it needs one, its training, and then its evaluation."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from isaac_tune.clock import AwakeClock
from isaac_tune.model import Cause, Outcome, Progress, RunResult
from isaac_tune.run.adoption import adopt
from isaac_tune.run.evaluation import EvaluationMonitor
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.probe import Probe
from isaac_tune.run.spec import RunSpec


class RunPhases:
    """Has the same methods as `RunMonitor`. The training's result is on disk before the evaluation starts."""

    def __init__(self, spec: RunSpec, clock: Callable[[], AwakeClock] = AwakeClock) -> None:
        self._spec = spec
        self._clock = clock
        self._probe: Probe | None = None
        self._training: RunMonitor | None = None
        self._evaluation: EvaluationMonitor | None = None
        if spec.trained:
            self._evaluation = EvaluationMonitor(spec, spec.trained)
        elif spec.probe:
            self._probe = Probe(spec.probe, clock, spec.twins)
        else:
            self._training = RunMonitor(spec, clock)
        self._may_evaluate = True
        self._request: RunEnding | None = None
        self._result_without_training: RunResult | None = None

    def poll(self) -> Progress | RunResult:
        if self._probe and self._probe.poll():
            self._train_after(self._probe)
        if self._evaluation is None:
            report = self._training.poll() if self._training else self._result_without_training or self.progress()
            if isinstance(report, Progress) or report.evaluation is None or not self._may_evaluate:
                return report
            self._evaluation = EvaluationMonitor(self._spec, report)
        return self._evaluation.poll() or self.progress()

    def progress(self) -> Progress:
        if self._training is None:
            return Progress(started=0.0)
        return self._training.progress()

    def wait(self, seconds: float) -> None:
        if self._evaluation:
            self._evaluation.wait(seconds)
        elif self._monitor:
            self._monitor.wait(seconds)

    @property
    def has_exited(self) -> bool:
        if self._evaluation:
            return self._evaluation.wait(0)
        return self._monitor is not None and self._monitor.has_exited

    def end(self, requested: RunEnding) -> None:
        """A run that completes in spite of the pruner is still evaluated."""
        self._request = self._request or requested
        if requested.cause is not Cause.PRUNER:
            self._may_evaluate = False
            if self._evaluation:
                self._evaluation.end()
        if self._monitor:
            self._monitor.end(requested)

    def close(self, requested: RunEnding) -> RunResult:
        self.end(requested)
        while not isinstance(result := self.poll(), RunResult):
            self.wait(1.0)
        return result

    @property
    def _monitor(self) -> RunMonitor | None:
        return self._probe.monitor if self._probe else self._training

    def _train_after(self, probe: Probe) -> None:
        self._probe = None
        twin = probe.twin()
        found = probe.finish(self._spec.folder)
        if twin and (adopted := adopt(self._spec, twin, probe.began)):
            found = adopted
        if isinstance(found, RunResult):
            self._result_without_training = found
            return
        if self._spec.own_weights is None:
            self._spec = replace(self._spec, own_weights=found)
        ending = self._request
        if ending is None:
            try:
                self._training = RunMonitor(self._spec, self._clock)
                return
            except OSError as error:
                ending = RunEnding(Outcome.INTERRUPTED, f"its node could not start it: {error}", Cause.MACHINE)
        self._result_without_training = RunResult(
            ending.outcome, ending.reason, ending.cause, started=probe.began, ended=time.time()
        )

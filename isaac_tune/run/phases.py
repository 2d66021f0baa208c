"""All that a slot does for one run: its training, and then its evaluation."""

from __future__ import annotations

from collections.abc import Callable

from isaac_tune.clock import AwakeClock
from isaac_tune.model import Cause, Progress, RunResult
from isaac_tune.run.evaluation import EvaluationMonitor
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.spec import RunSpec


class RunPhases:
    """Has the same methods as `RunMonitor`. The training's result is on disk before the evaluation starts."""

    def __init__(self, spec: RunSpec, clock: Callable[[], AwakeClock] = AwakeClock) -> None:
        self._spec = spec
        self._training = None if spec.trained else RunMonitor(spec, clock)
        self._evaluation = EvaluationMonitor(spec, spec.trained) if spec.trained else None
        self._may_evaluate = True

    def poll(self) -> Progress | RunResult:
        if self._evaluation is None:
            assert self._training
            report = self._training.poll()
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
        elif self._training:
            self._training.wait(seconds)

    @property
    def has_exited(self) -> bool:
        if self._evaluation:
            return self._evaluation.wait(0)
        return self._training is not None and self._training.has_exited

    def end(self, requested: RunEnding) -> None:
        """A run that completes in spite of the pruner is still evaluated."""
        if requested.cause is not Cause.PRUNER:
            self._may_evaluate = False
            if self._evaluation:
                self._evaluation.end()
        if self._training:
            self._training.end(requested)

    def close(self, requested: RunEnding) -> RunResult:
        self.end(requested)
        while not isinstance(result := self.poll(), RunResult):
            self.wait(1.0)
        return result

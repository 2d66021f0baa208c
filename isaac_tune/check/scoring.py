"""What `check` says of `evaluate`, `require` and `show`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from isaac_tune.check.overrides import CheckMessage
from isaac_tune.history.run_metrics import look_up, metrics_of
from isaac_tune.model import Cause, Evaluation, Outcome, RunResult
from isaac_tune.run.ending import RunEnding
from isaac_tune.run.phases import RunPhases
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.state import Run
from isaac_tune.text import did_you_mean, duration, number


def try_evaluation(spec: RunSpec, run: Run) -> Iterator[CheckMessage]:
    """The run gets its result."""
    assert spec.evaluation
    assert run.result
    if run.outcome is not Outcome.COMPLETED and run.result.checkpoint is None:
        yield CheckMessage(
            "warning",
            "It saved no checkpoint in time, so the evaluation was not tried. Raise --patience to wait for one.",
        )
        return
    trained = replace(run.result, evaluation=Evaluation(key=""), seconds=0.0)
    result = _wait_for(RunPhases(replace(spec, trained=trained)))
    run.finish(result)
    if result.evaluation and result.evaluation.error:
        output = spec.folder.evaluation.output
        place = f"\nIts output is in {output}." if output.exists() else ""
        yield CheckMessage("failed", f"The evaluation failed: {result.evaluation.error.rstrip('.')}.{place}")
    else:
        score = f"{spec.evaluation.settings.metric} {number(result.score)}"
        yield CheckMessage("ok", f"The evaluation gives {score}, after {duration(result.seconds or 0)}.")


def unseen_metrics(spec: RunSpec, run: Run) -> Iterator[CheckMessage]:
    metrics = metrics_of(run)
    for name in spec.named_tags:
        if look_up(metrics, name) is None:
            text = f"{name!r}, of `require` or `show`, was not seen. It may come later.{did_you_mean(name, metrics)}"
            yield CheckMessage("warning", text)


def _wait_for(phases: RunPhases) -> RunResult:
    try:
        while not isinstance(phases.poll(), RunResult):
            phases.wait(0.2)
    finally:
        result = phases.close(RunEnding(Outcome.INTERRUPTED, cause=Cause.SWEEP))
    return result

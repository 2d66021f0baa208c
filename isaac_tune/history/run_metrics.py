"""A run's other metrics, by the names that `require`, `show` and `--rank_by` use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from isaac_tune.metrics.guards import Guard
from isaac_tune.metrics.reader import sanitise_tag
from isaac_tune.model import EVALUATION_PREFIX, mean
from isaac_tune.store.state import Run

TRAINING_TIME = "training_time"


def metrics_of(run: Run) -> dict[str, float]:
    """Each tag at the scored step, the results of its evaluation, and its seconds of training."""
    if run.result is None:
        return {}
    evaluated = run.result.evaluation.metrics if run.result.evaluation else {}
    own = {} if run.training_seconds is None else {TRAINING_TIME: run.training_seconds}
    return own | {EVALUATION_PREFIX + name: value for name, value in evaluated.items()} | dict(run.result.metrics)


def look_up(metrics: Mapping[str, float], name: str) -> float | None:
    """A result of the evaluation needs its prefix only if the trainer logs a tag of the same name."""
    for spelling in (name, EVALUATION_PREFIX + name):
        if spelling in metrics:
            return metrics[spelling]
    return next((value for tag, value in metrics.items() if sanitise_tag(tag) == name), None)


def mean_metrics(runs: Sequence[Run], names: Iterable[str]) -> dict[str, float]:
    """Of those that all of the runs have."""
    metrics = list(map(metrics_of, runs))
    means = {}
    for name in names:
        values = [value for each in metrics if (value := look_up(each, name)) is not None]
        if values and len(values) == len(runs):
            means[name] = mean(values)
    return means


def named_metrics(settings: Mapping[str, Any]) -> list[str]:
    guarded = [name for source in settings.get("require", ()) for name in Guard(source).names]
    return list(dict.fromkeys([*settings.get("show", ()), *guarded]))

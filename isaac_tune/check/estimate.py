"""How long a full run and the whole sweep will take, from the pace of a short run."""

from __future__ import annotations

import math

from isaac_tune.check.this_node import this_node
from isaac_tune.config.limits import planned_runs
from isaac_tune.config.sweep import Sweep, objective_of
from isaac_tune.extent.span import Extent
from isaac_tune.history.durations import training_seconds_left
from isaac_tune.inputs.units import compute_limits
from isaac_tune.model import Outcome, RunResult
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.sweep.allocation import resources_for
from isaac_tune.text import count, duration


def estimate_text(sweep: Sweep, result: RunResult, monitor: RunMonitor) -> str:
    seconds = _seconds_for_a_run(result, monitor, objective_of(sweep).deadline)
    if seconds is None:
        return "The run's length is not known, so neither is the sweep's."
    here = this_node()
    # As if the cluster could grow: the sweep may be meant for larger nodes than this one.
    slots = sweep.max_concurrent or max(1, resources_for(sweep, [here], growing=True).fits_on(here))
    most_seconds, most_runs = compute_limits(sweep.compute_budget)
    runs_in_time = (sweep.time_budget or math.inf) * slots / seconds
    runs = min(planned_runs(sweep), most_runs, most_seconds / seconds, runs_in_time)
    hours, wall = runs * seconds / 3600, math.ceil(runs / slots) * seconds
    text = (
        f"A full run takes about {duration(seconds)}. {count(max(1, int(runs)), 'run')} take "
        f"{hours:.2f} hours of compute: about {duration(wall)} with {slots} at a time."
    )
    if sweep.strategy == "auto" and sweep.early_stopping:
        text += " Early stopping will take less, or fit more in."
    return text


def _seconds_for_a_run(result: RunResult, monitor: RunMonitor, deadline: float | None) -> float | None:
    so_far, tracker = result.seconds or 0.0, monitor.tracker
    if result.outcome is Outcome.COMPLETED:
        return so_far
    extent = Extent(seconds=deadline) if deadline else Extent(result.start, result.length)
    left = training_seconds_left(extent, tracker.curve, tracker.step_rate.steps_per_second)
    return None if left is None else so_far + left

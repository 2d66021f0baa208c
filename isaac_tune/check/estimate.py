"""How long a full run and the whole sweep will take, and how much training an interruption would lose."""

from __future__ import annotations

import math

from isaac_tune.check.short_run import this_node
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.durations import training_seconds_left
from isaac_tune.history.lengths import Extent
from isaac_tune.inputs.units import compute_limits
from isaac_tune.model import Outcome, RunResult
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.sweep.allocation import resources_for
from isaac_tune.text import count, duration


def estimate_text(sweep: ResolvedSweep, result: RunResult, monitor: RunMonitor) -> str:
    seconds = _seconds_for_a_run(result, monitor, sweep.objective.deadline)
    if seconds is None:
        return "The run's length is not known, so neither is the sweep's."
    here = this_node()
    # As if the cluster could grow: the sweep may be meant for larger nodes than this one.
    slots = sweep.max_concurrent or max(1, resources_for(sweep, [here], growing=True).fits_on(here))
    most_seconds, most_runs = compute_limits(sweep.compute_budget)
    runs_in_time = (sweep.time_budget or math.inf) * slots / seconds
    runs = min(sweep.planned_runs(), most_runs, most_seconds / seconds, runs_in_time)
    hours, wall = runs * seconds / 3600, math.ceil(runs / slots) * seconds
    text = (
        f"A full run takes about {duration(seconds)}. {count(max(1, int(runs)), 'run')} take "
        f"{hours:.2f} hours of compute: about {duration(wall)} with {slots} at a time."
    )
    if sweep.strategy == "auto" and sweep.early_stopping:
        text += " Early stopping will take less, or fit more in."
    return text


def _seconds_for_a_run(result: RunResult, monitor: RunMonitor, deadline: float | None) -> float | None:
    so_far, reader = result.seconds or 0.0, monitor.reader
    if result.outcome is Outcome.COMPLETED:
        return so_far
    extent = Extent(seconds=deadline) if deadline else Extent(result.start, result.length)
    left = training_seconds_left(extent, reader.curve, reader.step_rate.steps_per_second)
    return None if left is None else so_far + left


def cost_of_preemption(sweep: ResolvedSweep, reader: CurveReader) -> str:
    profile, length = reader.setup.profile, reader.extent.length
    if not sweep.continue_runs:
        return "A preemption would lose all of a run's training, because continue_runs is off."
    if not profile.resume_args:
        remedy = "" if profile.is_library else ' If it can, set `trainer: {resume_args: [--load, "{checkpoint}"]}`.'
        return f"A preemption would lose all of a run's training: it is not known to go on from a checkpoint.{remedy}"
    interval = reader.setup.config.evaluate(profile.save_interval, length=length)
    if interval is None:
        return (
            "A preemption would lose the training since the last checkpoint. To lose less, let the trainer save more "
            "often. With `trainer: {save_interval: ...}`, this check can tell how much it is."
        )
    steps = interval or length or 0  # with an interval of 0, it saves only at the end
    if length:
        steps = min(steps, length)
    rate = reader.step_rate.steps_per_second
    time = f", about {duration(steps / rate)}" if rate else ""
    fraction = f" ({min(1.0, steps / length):.0%} of a run)" if length else ""
    remedy = f"To save more often, lower {profile.save_interval_key}." if profile.save_interval_key else ""
    return f"A preemption would lose up to {steps:,} steps{time}{fraction}. {remedy}".rstrip()

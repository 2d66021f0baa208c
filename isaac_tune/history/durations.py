"""How long runs take, and so how long the sweep still will. Start-up and training are estimated apart."""

from __future__ import annotations

import heapq
import math
from statistics import fmean, median

from isaac_tune.history.history import RECENT, History, history_of
from isaac_tune.history.lengths import Extent
from isaac_tune.inputs.units import compute_limits
from isaac_tune.model import Curve, Outcome, Role
from isaac_tune.store.state import Run, SweepState

_MOST_SCHEDULED = 200
_LEAST_FRACTION = 0.02


def training_seconds_left(extent: Extent, curve: Curve, step_rate: float | None) -> float | None:
    """From the pace since the first scalar, so that start-up is not taken for training."""
    if extent.seconds and curve.seconds:
        return max(0.0, extent.seconds - curve.seconds[-1])
    if not (curve.count and extent.end and step_rate):
        return None
    return max(0.0, extent.end - curve.steps[-1]) / step_rate


def completed_run_seconds(history: History) -> float | None:
    times = [run.whole_seconds for run in history.completed[-RECENT // 4 :]]
    return median(times) if times else None


def has_time_for_a_run(state: SweepState, spent: float) -> bool:
    usual = completed_run_seconds(history_of(state)) or 0.0
    return bool(spent + usual < (state.sweep.time_budget or math.inf))


def runs_for_hunches(state: SweepState) -> int:
    """The runs of hunches come on top of the budget. Hunches that still wait count too."""
    return (len(state.hunch_runs) + len(state.waiting_hunches)) * history_of(state).repeats


def full_runs_used(history: History) -> float:
    """The budget that the ended runs used. A run that ended early counts by its time, against the first full run's."""
    full = history.completed[0].whole_seconds if history.completed else None
    others = [run for run in history.ended if run.outcome is not Outcome.COMPLETED]
    if full:
        fractions = [min(1.0, max(_LEAST_FRACTION, run.whole_seconds / full)) for run in others]
    else:
        fractions = [1.0] * len(others)
    return len(history.completed) - history.adopted_runs + len(history.retries.given_up) + math.fsum(fractions)


def seconds_left(state: SweepState, history: History, spent: float, runs: float, full_runs: float) -> float | None:
    """`runs` are still to be launched. Of those, `full_runs` cannot be stopped early."""
    limits = []
    if time_budget := state.sweep.time_budget:
        limits.append(max(0.0, time_budget - spent))
    if (compute := _compute_left(state, history, spent)) is not None:
        to_finish = _seconds_for(history, spent, state.slots, runs=0, full_runs=0) or 0.0  # this budget ends no run
        limits.append(max(to_finish, compute / max(1, state.slots)))
    if math.isfinite(runs):
        needed = _seconds_for(history, spent, state.slots, int(runs), int(min(runs, full_runs)))
        if needed is not None:
            limits.append(needed)
    return min(limits, default=None)


def _compute_left(state: SweepState, history: History, spent: float) -> float | None:
    """In seconds. None without a `compute_budget`, or while its worth in seconds is not known."""
    most_seconds, most_runs = compute_limits(state.sweep.compute_budget)
    full = completed_run_seconds(history)
    in_flight = sum(spent - run.launched_at for run in history.running)
    for_hunches = runs_for_hunches(state) * (full or 0.0)
    if math.isfinite(most_seconds):
        return most_seconds + for_hunches - state.compute - in_flight
    if math.isfinite(most_runs) and full:
        return (most_runs - full_runs_used(history)) * full + for_hunches - in_flight
    return None


def _seconds_for(history: History, spent: float, slots: int, runs: int, full_runs: int) -> float | None:
    totals = {}
    for run in history.running:
        if total := _projected_seconds(history, run, spent):
            totals[run] = total
    full = completed_run_seconds(history)
    if not full:
        if not totals:
            return None
        full = median(totals.values())
    busy = [max(0.0, totals.get(run, full) - (spent - run.launched_at)) for run in history.running]

    # The runs in flight count too: those that have ended are the shorter ones.
    searches = [run.whole_seconds for run in history.ended[-20:] if run.plan.role is Role.SEARCH]
    searches += [total for run, total in totals.items() if run.plan.role is Role.SEARCH]
    search = fmean(searches) if searches else full

    free_at = sorted(busy + [0.0] * max(0, slots - len(busy))) or [0.0]
    scheduled = ([search] * min(runs - full_runs, _MOST_SCHEDULED)) + [full] * min(full_runs, _MOST_SCHEDULED)
    for seconds in scheduled:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    unscheduled = search * (runs - full_runs) + full * full_runs - sum(scheduled)
    return max(free_at) + unscheduled / len(free_at)


def _projected_seconds(history: History, run: Run, spent: float) -> float | None:
    """How long a run in flight will have taken at its end."""
    extent = history.lengths.extent_of(run)
    if extent is None or run.live is None or run.live.progress is None:
        return None
    left = training_seconds_left(extent, run.curve, run.live.progress.step_rate)
    return None if left is None else spent - run.launched_at + left

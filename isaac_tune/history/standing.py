"""Where each run in flight stands: how far it is, and how it compares with the others at that point."""

from __future__ import annotations

import math
from bisect import bisect_right

from isaac_tune.history.durations import training_seconds_left
from isaac_tune.history.history import History
from isaac_tune.model import LiveFigures
from isaac_tune.store.state import Run

_MOST_PEERS = 50


def live_figures(history: History, run: Run) -> LiveFigures:
    curve = run.curve
    if not (curve.count and run.live and run.live.progress):
        return LiveFigures()
    extent = history.lengths.extent_of(run)
    progress = shown_progress = seconds_left = None
    if extent:
        progress = extent.fraction_done(curve)
        shown_progress = min(1.0, max(0.0, progress))
        seconds_left = training_seconds_left(extent, curve, run.live.progress.step_rate)
    peers = [other for other in history.ended[-_MOST_PEERS:] + history.running[:_MOST_PEERS] if other is not run]
    values = [_value_beside(history, peer, run, progress) for peer in peers if peer.plan.task == run.plan.task]
    utilities = [_utility(history, value) for value in values if value is not None]
    own = _utility(history, curve.values[-1])
    return LiveFigures(
        progress=shown_progress,
        latest=curve.values[-1],
        rank=1 + sum(utility > own for utility in utilities),
        out_of=1 + len(utilities),
        seconds_left=seconds_left,
    )


def _value_beside(history: History, peer: Run, run: Run, progress: float | None) -> float | None:
    """The peer's value at the same fraction of training, or else at the same step. None if the peer is not as far."""
    curve, extent = peer.curve, history.lengths.extent_of(peer)
    if not curve.count:
        return None
    if extent and progress is not None:
        has_got_as_far = extent.fraction_done(curve) + 1e-9 >= min(1.0, progress)
        held = extent.points_until(curve, progress)
    else:
        has_got_as_far = curve.steps[-1] >= run.curve.steps[-1]
        held = bisect_right(curve.steps, run.curve.steps[-1])
    return curve.values[min(max(1, held), len(curve.values)) - 1] if has_got_as_far else None


def _utility(history: History, value: float) -> float:
    return history.objective.curve_sign * value if math.isfinite(value) else -math.inf

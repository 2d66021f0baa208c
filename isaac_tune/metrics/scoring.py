"""From a learning curve to its score, under each of the objective's rules."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isaac_tune.metrics.objective import Objective
from isaac_tune.metrics.smoothing import half_width, smoothed_at
from isaac_tune.model import Curve, Miss

_LONGEST_WINDOW = 0.2
_FEWEST_POINTS_TO_HOLD = 10
_HOLD_FRACTION = 0.25
_FLOAT32_ERROR = 2e-7


def score_curve(values: Sequence[float], rule: str) -> float | None:
    """The mean over the curve's last part. None if it is empty, or ends NaN or infinite."""
    if not len(values) or not math.isfinite(values[-1]):
        return None
    curve = np.asarray(values, dtype=float)
    curve = curve[np.isfinite(curve)]
    window = _window_for_noise(curve) if rule == "auto" else longest_window(len(curve), rule)
    tail = curve[-max(1, window) :]
    return float(tail[-1] + np.mean(tail - tail[-1]))  # exact for a constant curve


def longest_window(points: int, rule: str) -> int:
    """The most points at a curve's end that its score may be taken from."""
    if rule == "last":
        return 1
    if rule == "auto":
        return max(1, round(_LONGEST_WINDOW * points))
    if rule.endswith("%"):
        return math.ceil(points * float(rule[:-1]) / 100 - 1e-9)
    return int(rule.split()[0])


def peak_index(values: Sequence[float], sign: float) -> int | None:
    """The index of the best smoothed point. The two ends cannot be smoothed, so they count only in a short curve."""
    inner = range(1, len(values) - 1) if len(values) > 4 else range(len(values))
    heights = {}
    for index in inner:
        smoothed = smoothed_at(values, index)
        if math.isfinite(smoothed) and math.isfinite(values[index]):
            heights[index] = (sign * smoothed, sign * values[index])  # the raw value breaks a tie
    return max(heights, key=lambda index: heights[index], default=None)


@dataclass(frozen=True)
class Reading:
    score: float | None = None
    step: float | None = None
    """Where the score is from, if that need not be the curve's end."""
    has_answer: bool = False
    """Whether more training could not change the score."""
    miss: Miss | None = None
    best_possible: float | None = None
    """For a run that has not yet reached its target: the soonest that it may still count as having done so."""


@dataclass(frozen=True)
class EnvSteps:
    """Turns training progress into environment steps."""

    origin: float = 0.0
    per_step: int = 1

    def at(self, step: float) -> float:
        return (step - self.origin) * self.per_step


class Reducer:
    """Scores one curve. It keeps its place, so that a curve that grows is read only once."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._next = 0
        self._reached_at: int | None = None
        self._has_held = False

    def while_training(self, curve: Curve, env_steps: EnvSteps) -> Reading:
        """A reading with only those fields that decide whether the run should go on."""
        objective = self._objective
        if objective.is_speed and curve.count:
            self._follow(curve.values, to_last_point=False)
            soonest = max(0, self._next - 1) if self._reached_at is None else self._reached_at
            step = curve.steps[soonest] if self._has_held else None
            return Reading(step=step, has_answer=self._has_held, best_possible=self._cost(curve, soonest, env_steps))
        return Reading(has_answer=self._is_past_deadline(curve))

    def at_end(self, curve: Curve, env_steps: EnvSteps) -> Reading:
        objective = self._objective
        if not curve.count:
            return Reading()
        if objective.is_speed:
            return self._speed(curve, env_steps)
        if objective.deadline:
            held = max(1, bisect_right(curve.seconds, objective.deadline))
            score = score_curve(curve.values[:held], "auto")
            return Reading(score, curve.steps[held - 1], has_answer=score is not None and self._is_past_deadline(curve))
        if objective.window:
            return Reading(score_curve(curve.values, objective.window))
        index = peak_index(curve.values, objective.curve_sign)
        return Reading() if index is None else Reading(smoothed_at(curve.values, index), curve.steps[index])

    def _is_past_deadline(self, curve: Curve) -> bool:
        return bool(curve.seconds) and curve.seconds[-1] >= (self._objective.deadline or math.inf)

    def _speed(self, curve: Curve, env_steps: EnvSteps) -> Reading:
        """A curve that is still at its target when it ends counts as having held it."""
        is_short = len(curve.values) < _FEWEST_POINTS_TO_HOLD
        self._follow(curve.values, to_last_point=is_short)
        if self._reached_at is None:
            self._reached_at = self._reached_in_last_points(curve.values)
        if (index := self._reached_at) is not None:
            return Reading(self._cost(curve, index, env_steps), curve.steps[index], self._has_held)
        peak = peak_index(curve.values, self._objective.curve_sign)
        if peak is None:
            return Reading()
        return Reading(miss=Miss(closest=smoothed_at(curve.values, peak), spent=self._cost(curve, -1, env_steps)))

    def _follow(self, values: Sequence[float], to_last_point: bool) -> None:
        """The last points lack the neighbours to be smoothed with, so one of them could decide by luck."""
        while self._next < len(values) and not self._has_held:
            index = self._next
            if not to_last_point and index + half_width(index) >= len(values):
                return
            self._next += 1
            if self._is_at_target(smoothed_at(values, index)):
                first = self._reached_at = index if self._reached_at is None else self._reached_at
                self._has_held = self._next - first >= max(_FEWEST_POINTS_TO_HOLD, _HOLD_FRACTION * first)
            else:
                self._reached_at = None

    def _reached_in_last_points(self, values: Sequence[float]) -> int | None:
        """The points that could not be smoothed count only if all of them are at the target."""
        last_points = values[self._next :]
        if last_points and all(map(self._is_at_target, last_points)):
            return self._next
        return None

    def _is_at_target(self, value: float) -> bool:
        target = self._objective.target or 0.0
        return self._objective.curve_sign * (value - target) >= -_FLOAT32_ERROR * abs(target)

    def _cost(self, curve: Curve, index: int, env_steps: EnvSteps) -> float:
        return curve.seconds[index] if self._objective.counts_seconds else env_steps.at(curve.steps[index])


def _window_for_noise(curve: np.ndarray) -> int:
    """The window with the least expected error: a longer one averages noise away, but lags behind a trend."""
    longest = longest_window(len(curve), "auto")
    if longest < 2:
        return 1
    recent = curve[-max(longest, 5) :]
    recent = recent / (np.abs(recent).max() or 1.0)
    before = np.arange(len(recent) - 1) - (len(recent) - 2) / 2
    slope = before @ recent[:-1] / (before @ before)  # without the last point, or a lucky one would vouch for itself
    noise = np.var(recent - slope * np.arange(len(recent)), ddof=2)
    windows = np.arange(1, longest + 1)
    return int(windows[np.argmin((slope * (windows - 1) / 2) ** 2 + noise / windows)])

"""Which runs can be compared, which are seeds of one configuration, and the step and weights that they share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from isaac_tune.by_hand.hand_run import HandRun
from isaac_tune.by_hand.rescoring import has_weighted_terms, level, metric_curve, why_not_comparable
from isaac_tune.metrics.metric import TASK_REWARD, tags_of
from isaac_tune.sources.whole_file import Series

_Steps = TypeVar("_Steps", float, np.ndarray)
_SHORTEST_SHARE = 1 / 2
"""Of the usual length. A run that got less far would make every other run look untrained."""
_ROUNDING = 1e-6
"""A step that went through another run's count may come back this far off."""


def usual_metric(run: HandRun) -> str | None:
    return TASK_REWARD if has_weighted_terms(run) else run.reward_tag


def by_configuration(runs: Sequence[HandRun]) -> list[list[HandRun]]:
    """The same seed with other curves is another row: an edit of the code may not have been recorded."""
    groups: dict[object, list[HandRun]] = {}
    for run in runs:
        group = groups.setdefault(run.configuration, [])
        if any(other.seed == run.seed and not _have_same_curve(run, other) for other in group):
            groups[run, "alone"] = [run]
        else:
            group.append(run)
    return list(groups.values())


def _have_same_curve(run: HandRun, other: HandRun) -> bool:
    step = min(run.last_step, other.last_step)
    ours, theirs = (level(each.curve(each.reward_tag or ""), step) for each in (run, other))
    return ours is None or theirs is None or math.isclose(ours, theirs, rel_tol=0.02)


def long_enough(runs: Sequence[HandRun]) -> list[HandRun]:
    """Those that set the common step. The usual length is a median in which smoke tests weigh little."""
    lengths = np.sort([max(1.0, run.env_steps) for run in runs])
    weights = np.cumsum(np.sqrt(lengths))
    usual = lengths[np.searchsorted(weights, weights[-1] / 2)]
    return [run for run in runs if max(1.0, run.env_steps) >= _SHORTEST_SHARE * usual]


@dataclass(frozen=True)
class Reading:
    curve: Series | None
    step: float
    """The common step, in the run's own count."""
    score: float | None
    why_none: str | None = None


class Yardstick:
    """One metric at one point of training. `reference` has the weights. `step` is in the reference's count."""

    def __init__(
        self, runs: Sequence[HandRun], metric: str, reference: HandRun | None = None, step: float | None = None
    ) -> None:
        self.metric = metric
        self.reference = reference or _usual_reference(runs, metric)
        self._runs = runs
        self._given_step = step
        self._knows_env_steps = all(run.env_steps_per_step for run in runs)

    @cached_property
    def position(self) -> float:
        """How far all have got, but for the very short ones."""
        if self._given_step is not None:
            return self.position_of(self.reference, self._given_step)
        comparable = [run for run in self._runs if not why_not_comparable(run, self.metric, self.reference)]
        counted = [run for run in comparable if run.counts_all_its_steps]
        deciding = [*long_enough(counted or self._runs), self.reference]
        return min(self.position_of(run, run.last_step) for run in deciding)

    @property
    def counts_env_steps(self) -> bool:
        """Whether a step of one run is more training than that of another."""
        return self._knows_env_steps and len({run.env_steps_per_step for run in self._runs}) > 1

    def for_pair(self, run: HandRun) -> Yardstick:
        """For a run that lacks the common step: at the last step that it shares with the reference."""
        shared = min(self.position_of(each, each.last_step) for each in (run, self.reference))
        step = shared / self._per_step(self.reference) + self.reference.profile.step_before_the_first
        return Yardstick(self._runs, self.metric, self.reference, step)

    def step_of(self, run: HandRun) -> float:
        return self.position / self._per_step(run) + run.profile.step_before_the_first

    def _per_step(self, run: HandRun) -> float:
        if not self.counts_env_steps:
            return 1
        return run.env_steps_per_step or 1

    def read(self, run: HandRun) -> Reading:
        step = self.step_of(run)
        if reason := why_not_comparable(run, self.metric, self.reference):
            return Reading(None, step, None, reason)
        curve = metric_curve(run, self.metric, self.reference)
        if not run.counts_all_its_steps:
            return Reading(curve, step, None, "its steps began again")
        if run.last_step < step - _ROUNDING:
            return Reading(curve, step, None, "it ended earlier")
        if curve.steps[0] > step + _ROUNDING or (run.is_resumed and curve.steps[0] >= step):
            return Reading(curve, step, None, "it has no point that early")
        step += _ROUNDING
        score = level(curve, step)
        return Reading(curve, step, score, "diverged" if score is None else None)

    def position_of(self, run: HandRun, step: _Steps) -> _Steps:
        position: _Steps = (step - run.profile.step_before_the_first) * self._per_step(run)
        return position


def _usual_reference(runs: Sequence[HandRun], metric: str) -> HandRun:
    """A sound run whose weights can score the most runs: of the configuration with most seeds, and then the oldest."""
    groups = {max(group, key=lambda run: run.last_step): group for group in by_configuration(runs)}

    def merit(run: HandRun) -> tuple[int, int, float]:
        scorable = [other for other in groups if not why_not_comparable(other, metric, run)]
        return sum(len(groups[other]) for other in scorable), len(groups[run]), -groups[run][0].started

    return max(sound_runs(list(groups), metric), key=merit)


def sound_runs(runs: Sequence[HandRun], metric: str) -> list[HandRun]:
    """The fittest to be the reference. Each demand is dropped if no run meets it."""
    scored = [run for run in runs if _has_score(run, metric)]
    long = long_enough(scored or runs)
    whole = [run for run in long if run.is_whole]
    return whole or long


def _has_score(run: HandRun, metric: str) -> bool:
    return all(level(run.curve(tag)) is not None for tag in tags_of(metric))

"""Which runs can be compared, which are seeds of one configuration, and the step and weights that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_high
from typing import TypeVar

import numpy as np

from isaac_tune.by_hand.hand_run import HandRun
from isaac_tune.by_hand.rescoring import has_weighted_terms, level, metric_curve, why_not_comparable
from isaac_tune.metrics.metric import TASK_REWARD
from isaac_tune.sources.whole_file import Series
from isaac_tune.trainers.records import setup_id

_Steps = TypeVar("_Steps", float, np.ndarray)
_SHORTEST_SHARE = 1 / 2
"""Of the usual length. A run that got less far would make every other run look untrained."""


def usual_metric(run: HandRun) -> str | None:
    return TASK_REWARD if has_weighted_terms(run) else run.reward_tag


def by_configuration(runs: Sequence[HandRun]) -> list[list[HandRun]]:
    """A resumed run is like no other. Nor is one whose dump lacks even the seed: it may lack what differed too."""
    groups: dict[object, list[HandRun]] = {}
    for run in runs:
        setup = setup_id(run.settings, ())
        key = run if run.is_resumed or run.seed is None else (run.profile.name, run.task, setup, run.code.id)
        groups.setdefault(key, []).append(run)
    return list(groups.values())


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
        whole = [run for run in comparable if run.counts_all_its_steps] or self._runs
        finished = [run for run in whole if run.state == "finished"]
        usual = median_high([self.position_of(run, run.last_step) for run in finished or whole])
        ends = [self.position_of(run, run.last_step) for run in whole]
        shortest = min(end for end in ends if end >= _SHORTEST_SHARE * usual)
        return min(shortest, self.position_of(self.reference, self.reference.last_step))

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
        return (run.env_steps_per_step or 1) if self.counts_env_steps else 1

    def read(self, run: HandRun, rule: str = "auto") -> Reading:
        curve, step = metric_curve(run, self.metric, self.reference), self.step_of(run)
        if isinstance(curve, str):
            return Reading(None, step, None, curve)
        if not run.counts_all_its_steps:
            return Reading(curve, step, None, "its steps began again")
        if run.last_step < step - 1e-6:
            return Reading(curve, step, None, "it ended earlier")
        if curve.steps[0] > step or (run.is_resumed and curve.steps[0] == step):
            return Reading(curve, step, None, "it has no point that early")
        score = level(curve, step + 1e-6, rule)
        return Reading(curve, step + 1e-6, score, None if score is not None else "diverged")

    def position_of(self, run: HandRun, step: _Steps) -> _Steps:
        position: _Steps = (step - run.profile.step_before_the_first) * self._per_step(run)
        return position


def _usual_reference(runs: Sequence[HandRun], metric: str) -> HandRun:
    """Of a finished configuration whose weights can score the most runs: the one with most seeds, then the oldest."""
    groups = by_configuration(runs)

    usual_length = median_high(map(_env_steps, runs))

    def merit(group: list[HandRun]) -> tuple[bool, bool, bool, int, int, float]:
        run = max(group, key=_env_steps)
        is_long = _env_steps(run) >= _SHORTEST_SHARE * usual_length
        scored = sum(len(other) for other in groups if not why_not_comparable(other[0], metric, run))
        return not why_not_comparable(run, metric, run), is_long, run.is_whole, scored, len(group), -group[0].started

    return max(max(groups, key=merit), key=lambda run: run.last_step)


def _env_steps(run: HandRun) -> float:
    return run.last_step * (run.env_steps_per_step or 1)

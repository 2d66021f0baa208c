"""Which of a sweep's ended runs may win, what each is worth, and its other metrics."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from statistics import median

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.terms import bounds_against_idling
from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.metrics.objective import Bound, Guard
from isaac_tune.model import EVALUATION_PREFIX, Outcome, Role, mean
from isaac_tune.store.state import Run

_FLOOR_IN_SPANS = 3.0
TRAINING_TIME = "training_time"


class Scores:
    """A utility is a score that is signed so that higher is better."""

    def __init__(self, sweep: ResolvedSweep, ended: list[Run], unfinished: Collection[str], is_invalid: bool) -> None:
        """`unfinished` are the runs that did not complete, and got further than any that did."""
        self._sweep = sweep
        self._objective = sweep.objective
        self._ended = ended
        self._scales: dict[str | None, _TaskScale] = {}
        self._violations: dict[tuple[str, ...], float] = {}
        self.sign = 1.0 if sweep.tasks else sweep.objective.score_sign
        """A configuration's score times this is better when higher."""
        self.ranks_unfinished_runs = bool(unfinished)

        completed = [run for run in ended if run.outcome is Outcome.COMPLETED]
        self._behind = {run.id for run in completed if _is_curriculum_behind(run)}
        equals = {*unfinished, *(run.id for run in completed)} - self._behind
        self.eligible = equals or self._behind
        """The runs that may win. One whose curriculum never caught up is among them only while no other is."""
        if is_invalid:
            self.eligible = set()

    def utility(self, run: Run) -> float | None:
        """None unless the run may win. With `tasks`, a utility lies between 0 and 1 on its own task."""
        if run.id not in self.eligible:
            return None
        utility = self.raw_utility(run)
        if utility is None or not self._sweep.tasks:
            return utility
        return self._scale_of(run.plan.task).normalised(utility)

    def utilities(self, runs: Sequence[Run]) -> list[float]:
        return [utility for utility in map(self.utility, runs) if utility is not None]

    def scored(self, runs: Sequence[Run]) -> list[Run]:
        """The runs that have a utility."""
        return [run for run in runs if self.utility(run) is not None]

    def raw_utility(self, run: Run) -> float | None:
        """The utility whatever the outcome. A miss counts as two to three times the longest run, by its distance."""
        objective = self._objective
        if run.result is None or (objective.is_evaluated and run.result.evaluation is None):
            return None
        if run.miss is None:
            return None if run.score is None else objective.score_sign * run.score
        target = objective.target or 0.0
        distance = max(0.0, objective.curve_sign * (target - run.miss.closest))
        return -self._longest_cost * (2 + distance / (distance + (abs(target) or 1.0)))

    def smoothed_utility(self, run: Run) -> float | None:
        """The utility that choices go by. `auto` smooths it, unless the trainer takes no seed or `score` is set."""
        utility = self.utility(run)
        if utility is None or run.plan.seed is None or not self._smooths:
            return utility
        return self.sign * run.smoothed_score

    def smoothed_utilities(self, runs: Sequence[Run]) -> list[float]:
        return [utility for utility in map(self.smoothed_utility, runs) if utility is not None]

    @cached_property
    def guards(self) -> list[Guard]:
        """Those of `require`, and ours against a robot that falls or stands still."""
        guards = self._sweep.guards
        if self._sweep.longer_length and not self._defaults:  # the sweep's own defaults trained for less long
            guards = [guard for guard in guards if not guard.is_relative]
        return [*guards, *bounds_against_idling(self._sweep, self.scored(self._ended))]

    def violation(self, runs: Sequence[Run]) -> float:
        """How far one configuration's runs are from meeting the guards. 0 if they do, or none has a score."""
        judged = self.judged(runs) if self.guards else []
        key = tuple(run.id for run in judged)
        if key and key not in self._violations:
            violations = []
            for guard in self.guards:
                bounds = self.bounds(guard, judged)
                violations += [bound.violation for bound in bounds] or [math.inf]
            self._violations[key] = sum(violations)
        return self._violations.get(key, 0.0)

    def judged(self, runs: Sequence[Run]) -> list[Run]:
        """The runs whose mean must meet the bounds. A run that chose a configuration may have met them by luck."""
        scored = self.scored(runs)
        fresh = [run for run in scored if run.plan.role is Role.CONFIRM]
        is_tuned = any(run.plan.params for run in fresh)
        return fresh if is_tuned else scored

    def bounds(self, guard: Guard, runs: Sequence[Run]) -> list[Bound]:
        defaults = mean_metrics(self._defaults, guard.names) if guard.is_relative else None
        return guard.bounds(mean_metrics(runs, guard.names), defaults)

    @cached_property
    def _defaults(self) -> list[Run]:
        return self.scored([run for run in self._ended if not run.plan.params])

    def failures(self, runs: Sequence[Run]) -> int:
        """How many of these went wrong by themselves."""
        return sum(map(self._has_failed, runs))

    def _has_failed(self, run: Run) -> bool:
        if run.outcome in (None, Outcome.STOPPED) or run.lacks_evaluation or run.id in self._behind:
            return False
        return self.utility(run) is None

    @cached_property
    def _smooths(self) -> bool:
        sweep = self._sweep
        return sweep.strategy == "auto" and sweep.score == "auto" and sweep.evaluate is None

    @cached_property
    def _longest_cost(self) -> float:
        return max(map(reported_score, self._ended), default=0.0) or 1.0

    def _scale_of(self, task: str | None) -> _TaskScale:
        if task not in self._scales:
            on_task = [run for run in self._ended if run.plan.task == task]
            utilities = [self.raw_utility(run) for run in on_task if run.id in self.eligible]
            self._scales[task] = _TaskScale([utility for utility in utilities if utility is not None])
        return self._scales[task]


class _TaskScale:
    """Brings scores on several tasks to one scale, so that the task with the largest rewards does not decide.

    1 is the task's best run, and 0 its worst. A run that blew up is floored, or all others would be close to 1.
    """

    def __init__(self, utilities: Sequence[float]) -> None:
        self._best, self._worst = max(utilities), min(utilities)
        middle = median(utilities)
        if self._best > middle:
            self._worst = max(self._worst, middle - _FLOOR_IN_SPANS * (self._best - middle))

    def normalised(self, utility: float) -> float:
        if self._best == self._worst:
            return 1.0
        return max(0.0, (utility - self._worst) / (self._best - self._worst))


def reported_score(run: Run) -> float:
    """A run that missed its target counts with all of its training."""
    if run.miss:
        return run.miss.spent
    return run.score or 0.0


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
    """The mean of each named metric that all of the runs have."""
    metrics = list(map(metrics_of, runs))
    means = {}
    for name in names:
        found = [look_up(each, name) for each in metrics]
        values = [value for value in found if value is not None]
        if values and len(values) == len(runs):
            means[name] = mean(values)
    return means


def _is_curriculum_behind(run: Run) -> bool:
    return run.result is not None and run.result.is_curriculum_behind

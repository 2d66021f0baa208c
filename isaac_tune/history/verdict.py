"""The winner against the defaults: which is the best, the gain with its 95% interval, and whether it is noise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median, stdev

from isaac_tune.history.history import Candidate, History
from isaac_tune.history.ranking import (
    LCB_Z,
    ConfigScore,
    config_score_of,
    confirming_runs,
    ranking,
    tuned_winner,
)
from isaac_tune.history.scores import reported_score
from isaac_tune.metrics.statistics import t_quantile
from isaac_tune.model import mean
from isaac_tune.store.state import Run

MOST_FURTHER_SEEDS = 50
_FAR_AHEAD = 3.0
"""In standard deviations between seeds."""


@dataclass(frozen=True)
class Side:
    """One configuration's scores, signed so that higher is better."""

    mean: float
    seeds: int
    """How many seeds the mean is from."""
    noise: float | None
    """The standard deviation between seeds. None if it has only one run."""
    dof: int
    failure_cost: float = 0.0
    """How far its mean lies above a seed that learns nothing."""

    @classmethod
    def of(cls, unbiased: Sequence[float], all_scores: Sequence[float], untrained: float) -> Side:
        """The runs that chose a configuration would raise its mean, so they count for the noise alone."""
        noise = stdev(all_scores) if len(all_scores) > 1 else None
        failure_cost = max(0.0, mean(unbiased) - untrained)
        return cls(mean(unbiased), len(unbiased), noise, len(all_scores) - 1, failure_cost)

    def with_further_seeds(self, seeds: int) -> Side:
        return replace(self, seeds=self.seeds + seeds, dof=self.dof + seeds)


@dataclass(frozen=True)
class Gain:
    tuned: Side
    baseline: Side

    @property
    def value(self) -> float:
        """Below zero if the tuned configuration is behind."""
        return self.tuned.mean - self.baseline.mean

    @property
    def margin(self) -> float | None:
        """By Welch's method. None if the noise of a side is unknown."""
        if self.tuned.noise is None or self.baseline.noise is None:
            return None
        tuned_error = self.tuned.noise / math.sqrt(self.tuned.seeds)
        baseline_error = self.baseline.noise / math.sqrt(self.baseline.seeds)
        error = math.hypot(tuned_error, baseline_error)
        if not error:
            return 0.0
        dof = 1 / ((tuned_error / error) ** 4 / self.tuned.dof + (baseline_error / error) ** 4 / self.baseline.dof)
        return t_quantile(dof) * error

    @property
    def interval(self) -> tuple[float, float] | None:
        """Welch's, but longer at the end that lies away from zero.

        On many tasks a seed either learns or does not, and a few seeds may all be of the first kind. That happens
        mostly to the weaker side. So the interval allows that one of its seeds could have learnt nothing.
        """
        if self.margin is None:
            return None
        low, high = self.value - self.margin, self.value + self.margin
        if self.value > 0:
            high += self.baseline.failure_cost / self.baseline.seeds
        elif self.value < 0:
            low -= self.tuned.failure_cost / self.tuned.seeds
        return low, high

    @property
    def is_settled(self) -> bool:
        """Whether the interval leaves out zero, on either side."""
        return self.margin is not None and abs(self.value) > self.margin

    @property
    def further_seeds(self) -> int | None:
        """How many more on each side would settle it, if it and the noise stay. None for too many, or if unknown."""
        for seeds in range(MOST_FURTHER_SEEDS + 1):
            if Gain(self.tuned.with_further_seeds(seeds), self.baseline.with_further_seeds(seeds)).is_settled:
                return seeds
        return None


@dataclass(frozen=True)
class Comparison:
    best: ConfigScore
    tuned: ConfigScore | None
    defaults: ConfigScore | None
    verdict: str | None
    """As in `SweepResult`."""
    challenger: ConfigScore | None = None
    """A configuration that leads `tuned`, but was found too late to be confirmed."""
    gain: Gain | None = None


def compare(history: History, lcb_z: float = LCB_Z) -> Comparison | None:
    leader = tuned_winner(history, lcb_z)
    winner = _incumbent(history, leader, lcb_z) or leader
    tuned = config_score_of(history, winner)
    challenger = None if winner is leader else config_score_of(history, leader)
    defaults = config_score_of(history, history.defaults)
    if not (tuned and defaults):
        best = tuned
        if best is None and defaults and not defaults.breaks_require:
            best = defaults
        return Comparison(best, tuned, defaults, None, challenger) if best else None
    if _is_unreliable(defaults, beside=tuned) and _is_behind(history, tuned, defaults):
        return Comparison(tuned, tuned, defaults, None, challenger)
    if history.sweep.tasks:  # their scores have no common unit, so there is no gain to give
        are_defaults_best = _is_behind(history, tuned, defaults) and not defaults.breaks_require
        return Comparison(defaults if are_defaults_best else tuned, tuned, defaults, None, challenger)
    gain = _gain(history, tuned, defaults)
    best, verdict = _verdict(history, tuned, defaults, gain)
    if best is defaults and defaults.breaks_require:
        best, verdict = tuned, "defaults_ineligible"
    is_contradicted = best is defaults and gain.value > 0
    has_value = not (is_contradicted or tuned.misses or defaults.misses)
    return Comparison(best, tuned, defaults, verdict, challenger, gain if has_value else None)


def best_first(history: History, most: int) -> list[ConfigScore]:
    """The winner, and then the others by their rank."""
    comparison = compare(history)
    if comparison is None:
        return []
    candidates = list(dict.fromkeys([comparison.best.candidate, *ranking(history)]))[:most]
    scores = [config_score_of(history, candidate) for candidate in candidates]
    return [score for score in scores if score]


def side_of(history: History, config: ConfigScore, task: str | None = None) -> Side:
    def signed_scores(runs: list[Run]) -> list[float]:
        scored = history.scores.scored([run for run in runs if run.plan.task == task])
        return [history.objective.score_sign * reported_score(run) for run in scored]

    untrained = _untrained_level(history, [run for run in history.ended if run.plan.task == task])
    return Side.of(signed_scores(config.runs), signed_scores(config.candidate.runs), untrained)


def _untrained_level(history: History, runs: list[Run]) -> float:
    """Where the curves begin, if the score is a level of the curve. Or the worst score, if that is lower."""
    objective = history.objective
    levels = [objective.score_sign * reported_score(run) for run in history.scores.scored(runs)]
    first_points = [run.curve.values[0] for run in runs if run.curve.count]
    first_points = [value for value in first_points if math.isfinite(value)]
    if first_points and not objective.is_speed and not objective.is_evaluated:
        levels.append(objective.score_sign * median(first_points))
    return min(levels)


def _gain(history: History, tuned: ConfigScore, defaults: ConfigScore) -> Gain:
    """No interval would hold without a fresh seed for the winner."""
    tuned_side = side_of(history, tuned)
    if not tuned.is_confirmed:
        tuned_side = replace(tuned_side, noise=None)
    return Gain(tuned_side, side_of(history, defaults))


def _verdict(history: History, tuned: ConfigScore, defaults: ConfigScore, gain: Gain) -> tuple[ConfigScore, str | None]:
    """The better side, and the verdict."""
    tuned_misses, defaults_misses = (side.misses / len(side.runs) for side in (tuned, defaults))
    if _is_unreliable(tuned, beside=defaults) or tuned_misses > defaults_misses:
        return defaults, "defaults_won"
    if tuned_misses == defaults_misses and _is_behind(history, tuned, defaults):
        is_noise = gain.margin is not None and not (gain.is_settled and gain.value < 0)
        return defaults, "within_noise" if is_noise else "defaults_won"
    if tuned_misses == 1:  # and so did the defaults: their times say nothing
        return tuned, None
    if gain.margin is None:
        return tuned, "too_few_seeds"
    if gain.is_settled and gain.value > 0:
        return tuned, "gain"
    return tuned, "within_noise"


def _is_unreliable(side: ConfigScore, beside: ConfigScore) -> bool:
    return side.failures >= len(side.scores) and not beside.failures


def _is_behind(history: History, tuned: ConfigScore, defaults: ConfigScore) -> bool:
    """On average, or on every seed that both ran: a lead on other seeds may be the seeds' doing."""
    if mean(history.scores.utilities(tuned.runs)) < mean(history.scores.utilities(defaults.runs)):
        return True
    ours, theirs = _by_seed(history, tuned.candidate.runs), _by_seed(history, defaults.runs)
    shared = ours.keys() & theirs.keys()
    return bool(shared) and all(ours[seed] < theirs[seed] for seed in shared)


def _by_seed(history: History, runs: list[Run]) -> dict[tuple[int | None, str | None], float]:
    utilities = {}
    for run in runs:
        utility = history.scores.utility(run)
        if utility is not None:
            utilities[run.plan.seed, run.plan.task] = utility
    return utilities


def _incumbent(history: History, leader: Candidate | None, lcb_z: float) -> Candidate | None:
    """A confirmed winner stays through further search, until a new leader is confirmed or far ahead."""
    if leader is None or history.scores.utilities(confirming_runs(leader)):
        return None
    if history.repeats > 1:  # nothing will be confirmed any more
        return None
    for candidate in ranking(history, lcb_z):
        if candidate.params and history.scores.utilities(confirming_runs(candidate)):
            utilities = history.scores.utilities(candidate.runs)
            noise = stdev(utilities) if len(utilities) > 1 else math.inf
            is_far_ahead = mean(history.scores.utilities(leader.runs)) > mean(utilities) + _FAR_AHEAD * noise
            return None if is_far_ahead else candidate
    return None

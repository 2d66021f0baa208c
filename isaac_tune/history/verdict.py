"""The winner against the defaults: which is the best, and whether the difference is more than noise."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from statistics import median, stdev

from isaac_tune.history.gain import Gain, Side
from isaac_tune.history.history import Candidate, History
from isaac_tune.history.ranking import (
    LCB_Z,
    ConfigScore,
    config_score_of,
    confirming_runs,
    ranking,
    reported_score,
    tuned_winner,
)
from isaac_tune.model import mean
from isaac_tune.store.state import Run

_FAR_AHEAD = 3.0
"""In standard deviations between seeds."""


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
        best = tuned or (defaults if defaults and not defaults.breaks_require else None)
        return Comparison(best, tuned, defaults, None, challenger) if best else None
    if _is_unreliable(defaults, beside=tuned) and _is_behind(history, tuned, defaults):
        return Comparison(tuned, tuned, defaults, None, challenger)
    gain = _gain(history, tuned, defaults)
    best, verdict = _verdict(history, tuned, defaults, gain)
    if best is defaults and defaults.breaks_require:
        best, verdict = tuned, "defaults_ineligible"
    is_contradicted = best is defaults and gain.value > 0
    has_value = not (is_contradicted or tuned.misses or defaults.misses)
    return Comparison(best, tuned, defaults, verdict, challenger, gain if has_value else None)


def side_of(history: History, config: ConfigScore, task: str | None = None) -> Side:
    def signed_scores(runs: list[Run]) -> list[float]:
        scored = [run for run in runs if run.plan.task == task and history.utility(run) is not None]
        return [history.objective.score_sign * reported_score(run) for run in scored]

    untrained = _untrained_level(history, [run for run in history.ended if run.plan.task == task])
    return Side.of(signed_scores(config.runs), signed_scores(config.candidate.runs), untrained)


def _untrained_level(history: History, runs: list[Run]) -> float:
    """Where the curves begin, if the score is a level of the curve. Or the worst score, if that is lower."""
    objective = history.objective
    levels = [objective.score_sign * reported_score(run) for run in runs if history.utility(run) is not None]
    first_points = [run.curve.values[0] for run in runs if run.curve.count and math.isfinite(run.curve.values[0])]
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
    """With the better side."""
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
    return tuned, "gain" if gain.is_settled and gain.value > 0 else "within_noise"


def _is_unreliable(side: ConfigScore, beside: ConfigScore) -> bool:
    return side.failures >= len(side.scores) and not beside.failures


def _is_behind(history: History, tuned: ConfigScore, defaults: ConfigScore) -> bool:
    """On average, or on every seed that both ran: a lead on other seeds may be the seeds' doing."""
    if mean(history.utilities(tuned.runs)) < mean(history.utilities(defaults.runs)):
        return True
    ours, theirs = _by_seed(history, tuned.candidate.runs), _by_seed(history, defaults.runs)
    shared = ours.keys() & theirs.keys()
    return bool(shared) and all(ours[seed] < theirs[seed] for seed in shared)


def _by_seed(history: History, runs: list[Run]) -> dict[int | None, float]:
    return {run.plan.seed: utility for run in runs if (utility := history.utility(run)) is not None}


def best_first(history: History, most: int) -> list[ConfigScore]:
    """The winner, and then the others by their rank."""
    comparison = compare(history)
    if comparison is None:
        return []
    candidates = list(dict.fromkeys([comparison.best.candidate, *ranking(history)]))[:most]
    return [score for candidate in candidates if (score := config_score_of(history, candidate))]


def _incumbent(history: History, leader: Candidate | None, lcb_z: float) -> Candidate | None:
    """A confirmed winner stays through further search, until a new leader is confirmed or far ahead."""
    if leader is None or history.utilities(confirming_runs(leader)):
        return None
    if history.repeats > 1:  # nothing will be confirmed any more
        return None
    for candidate in ranking(history, lcb_z):
        if candidate.params and history.utilities(confirming_runs(candidate)):
            utilities = history.utilities(candidate.runs)
            is_far_ahead = mean(history.utilities(leader.runs)) > mean(utilities) + _FAR_AHEAD * stdev(utilities)
            return None if is_far_ahead else candidate
    return None

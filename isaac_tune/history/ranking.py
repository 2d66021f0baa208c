"""The best configuration of a sweep, and how far its score can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from statistics import stdev

from isaac_tune.history.gain import Gain, Side
from isaac_tune.history.history import Candidate, History
from isaac_tune.model import Params, Role, mean
from isaac_tune.store.state import Run

LCB_Z = 0.5
"""Standard errors taken off a mean when the winner is chosen, so that one lucky seed does not beat several."""
_FAR_AHEAD = 3.0
"""In standard deviations between seeds."""


@dataclass(frozen=True)
class ConfigScore:
    """A configuration's scores: those on fresh seeds if it is confirmed, else those that it was chosen by.

    No score chose the defaults, so all of theirs count.
    """

    params: Params
    scores: list[float]
    failures: int
    is_confirmed: bool
    best_run: Run
    runs: list[Run]
    """Those that the scores are from."""
    breaks_require: bool = False

    @property
    def misses(self) -> int:
        """Its runs that never reached the target. Each has its whole training as its score."""
        return sum(run.miss is not None for run in self.runs)

    @property
    def training_seconds(self) -> float | None:
        known = [run.training_seconds for run in self.runs if run.training_seconds is not None]
        return mean(known) if known else None

    @property
    def score(self) -> float:
        return mean(self.scores)

    @property
    def spread(self) -> float | None:
        return stdev(self.scores) if len(self.scores) > 1 else None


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


def choosing_runs(candidate: Candidate) -> list[Run]:
    return [run for run in candidate.runs if run.plan.role is not Role.CONFIRM]


def confirming_runs(candidate: Candidate) -> list[Run]:
    return [run for run in candidate.runs if run.plan.role is Role.CONFIRM]


def seed_noise(history: History) -> float | None:
    """The standard deviation over seeds, pooled over the configurations that were repeated to choose among them."""
    deviations = []
    dof = 0
    for candidate in history.candidates.values():
        if len(candidate.runs) < 2:
            continue
        utilities = history.smoothed_utilities(choosing_runs(candidate))
        deviations += [utility - mean(utilities) for utility in utilities]
        dof += max(0, len(utilities) - 1)
    return math.hypot(*deviations) / math.sqrt(dof) if dof else None


def ranking(history: History, lcb_z: float = LCB_Z) -> list[Candidate]:
    """The configurations that may win, best first. Confirmation runs take no part.

    One that still lacks some of its repeats comes after those that have them, and one with failed runs after those
    with a smaller fraction of them. So does one that missed its target more often.
    """
    penalty = 0.0
    if history.repeats == 1:
        penalty = lcb_z * (seed_noise(history) or 0.0)
    keys = {}
    for candidate in history.candidates.values():
        runs = choosing_runs(candidate)
        utilities = history.smoothed_utilities(runs)
        if not utilities or candidate.is_outside or history.violation(candidate.runs):
            continue
        has_repeats = sum(run.result is not None for run in runs if run in candidate.fair_runs) >= history.repeats
        success_rate = len(utilities) / (len(utilities) + history.failures(runs))
        lower_bound = mean(utilities) - penalty / math.sqrt(len(utilities))
        misses = sum(run.miss is not None for run in runs if run.id in history.eligible)
        keys[candidate] = (has_repeats, success_rate, -misses / len(utilities), lower_bound)
    return sorted(keys, key=keys.__getitem__, reverse=True)


def tuned_winner(history: History, lcb_z: float = LCB_Z) -> Candidate | None:
    """The best configuration but the defaults. Once it is being confirmed, only failure or more search unseats it."""
    for run in reversed(history.launched):
        if run.plan.role is not Role.CONFIRM:
            break
        candidate = history.candidates[run.plan.candidate]
        may_win = candidate.params and not candidate.is_outside and not history.violation(candidate.runs)
        if may_win and not _failed_confirmation(history, candidate):
            return candidate
    tuned = [candidate for candidate in ranking(history, lcb_z) if candidate.params]
    for candidate in tuned:
        if not _failed_confirmation(history, candidate):
            return candidate
    return tuned[0] if tuned else None


def _failed_confirmation(history: History, candidate: Candidate) -> bool:
    runs = confirming_runs(candidate)
    return 0 < history.failures(runs) == len(runs)


def config_score_of(history: History, candidate: Candidate | None) -> ConfigScore | None:
    if candidate is None:
        return None
    scored = [run for run in candidate.runs if history.utility(run) is not None]
    if not scored:
        return None
    # Once all configurations get the same seeds, those are what they compare by.
    fresh = [run for run in scored if run.plan.role is Role.CONFIRM and history.repeats == 1]
    counts_all = not candidate.params and not history.is_from_0_1  # a stored result reads as it did
    reported = fresh if fresh and not counts_all else scored

    def merit(run: Run) -> tuple[bool, bool, float]:
        return not run.are_checkpoints_deleted, not history.violation([run]), history.utility(run) or 0.0

    return ConfigScore(
        candidate.params,
        _scores(history, reported),
        history.failures(candidate.runs),
        bool(fresh),
        max(scored, key=merit),
        reported,
        bool(history.violation(scored)),
    )


def reported_score(run: Run) -> float:
    """For a run that may win."""
    return run.miss.spent if run.miss else run.score or 0.0


def _scores(history: History, runs: list[Run]) -> list[float]:
    """One for each seed."""
    if not history.tasks:
        return list(map(reported_score, runs))
    by_seed: dict[int | None, list[Run]] = {}
    for run in runs:
        by_seed.setdefault(run.plan.seed, []).append(run)
    return [mean(history.utilities(same_seed)) for same_seed in by_seed.values()]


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


def side_of(history: History, unbiased: list[Run], runs: list[Run]) -> Side:
    def utilities(some: list[Run]) -> list[float]:
        return [history.sign * reported_score(run) for run in some if history.utility(run) is not None]

    return Side(utilities(unbiased), utilities(runs))


def _gain(history: History, tuned: ConfigScore, defaults: ConfigScore) -> Gain:
    """No interval would hold without a fresh seed for the winner, or a second run to show the defaults' own noise."""
    all_runs = history.candidates[tuned.best_run.plan.candidate].runs
    gain = Gain.of(side_of(history, tuned.runs, all_runs), side_of(history, defaults.runs, defaults.runs))
    return gain if tuned.is_confirmed and len(defaults.runs) > 1 else replace(gain, noise=None)


def _verdict(history: History, tuned: ConfigScore, defaults: ConfigScore, gain: Gain) -> tuple[ConfigScore, str | None]:
    """With the better side."""
    tuned_misses, defaults_misses = (side.misses / len(side.runs) for side in (tuned, defaults))
    if _is_unreliable(tuned, beside=defaults) or tuned_misses > defaults_misses:
        return defaults, "defaults_won"
    if tuned_misses == defaults_misses and _is_behind(history, tuned, defaults):
        is_noise = gain.noise is not None and not (gain.is_settled and gain.value < 0)
        return defaults, "within_noise" if is_noise else "defaults_won"
    if tuned_misses == 1:  # and so did the defaults: their times say nothing
        return tuned, None
    if gain.noise is None:
        return tuned, "too_few_seeds"
    return tuned, "gain" if gain.is_settled and gain.value > 0 else "within_noise"


def _is_unreliable(side: ConfigScore, beside: ConfigScore) -> bool:
    return side.failures >= len(side.scores) and not beside.failures


def _is_behind(history: History, tuned: ConfigScore, defaults: ConfigScore) -> bool:
    """On average, or on every seed that both ran: a lead on other seeds may be the seeds' doing."""
    if mean(history.utilities(tuned.runs)) < mean(history.utilities(defaults.runs)):
        return True
    own_runs = history.candidates[tuned.best_run.plan.candidate].runs
    ours, theirs = _by_seed(history, own_runs), _by_seed(history, defaults.runs)
    shared = ours.keys() & theirs.keys()
    return bool(shared) and all(ours[seed] < theirs[seed] for seed in shared)


def _by_seed(history: History, runs: list[Run]) -> dict[int | None, float]:
    return {run.plan.seed: utility for run in runs if (utility := history.utility(run)) is not None}


def closest_to_require(history: History) -> ConfigScore | None:
    """Of the configurations that break `require`, the one that does so least."""
    breaking = [each for each in history.candidates.values() if not each.is_outside and history.violation(each.runs)]
    return config_score_of(history, min(breaking, key=lambda each: history.violation(each.runs), default=None))


def best_first(history: History, most: int) -> list[ConfigScore]:
    """The winner, and then the others by their rank."""
    comparison = compare(history)
    if comparison is None:
        return []
    winner = history.candidates[comparison.best.best_run.plan.candidate]
    candidates = list(dict.fromkeys([winner, *ranking(history)]))[:most]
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

"""The best configuration of a sweep, and how far its score can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import stdev

from isaac_tune.history.history import Candidate, History
from isaac_tune.model import Params, Role, mean
from isaac_tune.store.state import Run

LCB_Z = 0.5
"""Standard errors taken off a mean when the winner is chosen, so that one lucky seed does not beat several."""
_FAR_AHEAD = 3.0
"""In standard deviations between seeds."""


@dataclass(frozen=True)
class ConfigScore:
    """A configuration's scores: those on fresh seeds if it is confirmed, else those that it was chosen by."""

    params: Params
    scores: list[float]
    failures: int
    is_confirmed: bool
    best_run: Run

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
    """`gain`, `within_noise`, `too_few_seeds` or `defaults_won`; None without both to compare."""
    challenger: ConfigScore | None = None
    """A configuration that leads `tuned`, but was found too late to be confirmed."""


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
    with a smaller fraction of them.
    """
    penalty = 0.0
    if history.repeats == 1:
        penalty = lcb_z * (seed_noise(history) or 0.0)
    keys = {}
    for candidate in history.candidates.values():
        runs = choosing_runs(candidate)
        utilities = history.smoothed_utilities(runs)
        if not utilities or candidate.is_outside:
            continue
        has_repeats = sum(run.result is not None for run in runs) >= history.repeats
        success_rate = len(utilities) / (len(utilities) + history.failures(runs))
        lower_bound = mean(utilities) - penalty / math.sqrt(len(utilities))
        keys[candidate] = (has_repeats, success_rate, lower_bound)
    return sorted(keys, key=keys.__getitem__, reverse=True)


def tuned_winner(history: History, lcb_z: float = LCB_Z) -> Candidate | None:
    """The best configuration but the defaults. Once it is being confirmed, only failure or more search unseats it."""
    for run in reversed(history.launched):
        if run.plan.role is not Role.CONFIRM:
            break
        candidate = history.candidates[run.plan.candidate]
        if candidate.params and not candidate.is_outside and not _failed_confirmation(history, candidate):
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
    fresh = history.utilities(confirming_runs(candidate))
    return ConfigScore(
        candidate.params,
        [history.sign * utility for utility in fresh or history.utilities(scored)],
        history.failures(candidate.runs),
        bool(fresh),
        max(scored, key=lambda run: (not run.are_checkpoints_deleted, history.utility(run) or 0.0)),
    )


def compare(history: History, lcb_z: float = LCB_Z) -> Comparison | None:
    leader = tuned_winner(history, lcb_z)
    winner = _incumbent(history, leader, lcb_z) or leader
    tuned = config_score_of(history, winner)
    challenger = None if winner is leader else config_score_of(history, leader)
    defaults = config_score_of(history, history.defaults)
    if not (tuned and defaults):
        best = tuned or defaults
        return Comparison(best, tuned, defaults, None, challenger) if best else None
    gain = history.sign * (tuned.score - defaults.score)
    is_unreliable = tuned.failures >= len(tuned.scores) and not defaults.failures
    if gain < 0 or is_unreliable:
        return Comparison(defaults, tuned, defaults, "defaults_won", challenger)
    return Comparison(tuned, tuned, defaults, _weigh(gain, tuned, defaults), challenger)


def best_first(history: History, most: int) -> list[ConfigScore]:
    """The winner, and then the others by their rank."""
    comparison = compare(history)
    if comparison is None:
        return []
    winner = history.candidates[comparison.best.best_run.plan.candidate]
    candidates = list(dict.fromkeys([winner, *ranking(history)]))[:most]
    return [score for candidate in candidates if (score := config_score_of(history, candidate))]


def _incumbent(history: History, leader: Candidate | None, lcb_z: float) -> Candidate | None:
    """A winner that was confirmed before the sweep was extended stays, until a new leader is confirmed or far ahead."""
    if leader is None or not history.extended_after or history.utilities(confirming_runs(leader)):
        return None
    for candidate in ranking(history, lcb_z):
        if candidate.params and history.utilities(confirming_runs(candidate)):
            utilities = history.utilities(candidate.runs)
            is_far_ahead = mean(history.utilities(leader.runs)) > mean(utilities) + _FAR_AHEAD * stdev(utilities)
            return None if is_far_ahead else candidate
    return None


def _weigh(gain: float, tuned: ConfigScore, defaults: ConfigScore) -> str:
    """Welch's test at 95%."""
    if tuned.spread is None or defaults.spread is None or not tuned.is_confirmed:
        return "too_few_seeds"
    from scipy.special import stdtrit  # here, so that only a sweep with a verdict waits for SciPy to load

    tuned_error = tuned.spread / math.sqrt(len(tuned.scores))
    defaults_error = defaults.spread / math.sqrt(len(defaults.scores))
    error = math.hypot(tuned_error, defaults_error)
    if not error:
        return "gain" if gain > 0 else "within_noise"
    tuned_term = (tuned_error / error) ** 4 / (len(tuned.scores) - 1)
    defaults_term = (defaults_error / error) ** 4 / (len(defaults.scores) - 1)
    dof = 1 / (tuned_term + defaults_term)
    return "gain" if gain > stdtrit(dof, 0.975) * error else "within_noise"

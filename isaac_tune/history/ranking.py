"""The best configuration of a sweep, and how far its score can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean, stdev

from isaac_tune.history.history import Candidate, History
from isaac_tune.model import Params, Role
from isaac_tune.store.state import Run

LCB_Z = 0.5
"""Standard errors taken off a mean when the winner is chosen, so that one lucky seed does not beat several."""

# Student's t for 95% on both sides, by degrees of freedom.
_CRITICAL_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 8: 2.31, 12: 2.18, 20: 2.09}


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
        return fmean(self.scores)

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
        deviations += [utility - fmean(utilities) for utility in utilities]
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
        if not utilities:
            continue
        has_repeats = sum(run.result is not None for run in runs) >= history.repeats
        success_rate = len(utilities) / (len(utilities) + history.failures(runs))
        lower_bound = fmean(utilities) - penalty / math.sqrt(len(utilities))
        keys[candidate] = (has_repeats, success_rate, lower_bound)
    return sorted(keys, key=keys.__getitem__, reverse=True)


def tuned_winner(history: History, lcb_z: float = LCB_Z) -> Candidate | None:
    """The best configuration but the defaults. Once it is being confirmed, only failure or more search unseats it."""
    for run in reversed(history.launched):
        if run.plan.role is not Role.CONFIRM:
            break
        candidate = history.candidates[run.plan.candidate]
        if candidate.params and not _failed_confirmation(history, candidate):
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
        max(scored, key=lambda run: history.utility(run) or 0.0),
    )


def compare(history: History, lcb_z: float = LCB_Z) -> Comparison | None:
    tuned = config_score_of(history, tuned_winner(history, lcb_z))
    defaults = config_score_of(history, history.defaults)
    if not (tuned and defaults):
        best = tuned or defaults
        return Comparison(best, tuned, defaults, None) if best else None
    gain = history.sign * (tuned.score - defaults.score)
    is_unreliable = tuned.failures >= len(tuned.scores) and not defaults.failures
    if gain < 0 or is_unreliable:
        return Comparison(defaults, tuned, defaults, "defaults_won")
    return Comparison(tuned, tuned, defaults, _weigh(gain, tuned, defaults))


def _weigh(gain: float, tuned: ConfigScore, defaults: ConfigScore) -> str:
    """Welch's test at 95%."""
    if tuned.spread is None or defaults.spread is None or not tuned.is_confirmed:
        return "too_few_seeds"
    errors = [(side.spread or 0.0) ** 2 / len(side.scores) for side in (tuned, defaults)]
    weights = sum(error**2 / (len(side.scores) - 1) for error, side in zip(errors, (tuned, defaults), strict=True))
    dof = sum(errors) ** 2 / weights if weights else 1
    critical = min(t for degrees, t in _CRITICAL_T.items() if degrees <= max(1, round(dof)))
    return "gain" if gain > critical * math.sqrt(sum(errors)) else "within_noise"

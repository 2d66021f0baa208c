"""The best configuration of a sweep, and how far its score can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean, stdev

from isaac_tune.history.history import Candidate, Ledger
from isaac_tune.model import Params, Role
from isaac_tune.store.state import Run

CAUTION = 0.5
"""Standard errors taken off a mean when the winner is chosen, so that one lucky seed does not beat several."""

# Student's t for 95% on both sides, by degrees of freedom.
_CRITICAL_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 8: 2.31, 12: 2.18, 20: 2.09}


@dataclass(frozen=True)
class Standing:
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
class Conclusion:
    best: Standing
    tuned: Standing | None
    defaults: Standing | None
    verdict: str | None
    """`gain`, `within_noise`, `too_few_seeds` or `defaults_won`; None without both to compare."""


def choosing_runs(candidate: Candidate) -> list[Run]:
    return [run for run in candidate.runs if run.plan.role is not Role.CONFIRM]


def confirming_runs(candidate: Candidate) -> list[Run]:
    return [run for run in candidate.runs if run.plan.role is Role.CONFIRM]


def seed_noise(ledger: Ledger) -> float | None:
    """The standard deviation over seeds, pooled over the configurations that were repeated to choose among them."""
    groups = [ledger.promises(choosing_runs(c)) for c in ledger.candidates.values() if len(c.runs) > 1]
    freedom = sum(len(group) - 1 for group in groups if group)
    deviations = [merit - fmean(group) for group in groups for merit in group]
    return math.hypot(*deviations) / math.sqrt(freedom) if freedom else None


def ranking(ledger: Ledger, caution: float = CAUTION) -> list[Candidate]:
    """The configurations that may win, best first. Confirmation runs take no part.

    One that still lacks some of its repeats comes after those that have them, and one with failed runs after those
    with a smaller share of them.
    """
    doubt = caution * (seed_noise(ledger) or 0.0) if ledger.repeats == 1 else 0.0
    keyed = []
    for candidate in ledger.candidates.values():
        runs = choosing_runs(candidate)
        if merits := ledger.promises(runs):
            has_repeats = sum(run.result is not None for run in runs) >= ledger.repeats
            success = len(merits) / (len(merits) + ledger.failures(runs))
            keyed.append(((has_repeats, success, fmean(merits) - doubt / math.sqrt(len(merits))), candidate))
    return [candidate for _, candidate in sorted(keyed, key=lambda pair: pair[0], reverse=True)]


def tuned_winner(ledger: Ledger, caution: float = CAUTION) -> Candidate | None:
    """The best configuration but the defaults. Once it is being confirmed, only failure or more search unseats it."""
    for run in reversed(ledger.launched):
        if run.plan.role is not Role.CONFIRM:
            break
        if run.plan.params and not _failed_confirmation(ledger, confirmed := ledger.candidates[run.plan.candidate]):
            return confirmed
    tuned = [candidate for candidate in ranking(ledger, caution) if candidate.params]
    return next(
        (candidate for candidate in tuned if not _failed_confirmation(ledger, candidate)), tuned[0] if tuned else None
    )


def _failed_confirmation(ledger: Ledger, candidate: Candidate) -> bool:
    runs = confirming_runs(candidate)
    return 0 < ledger.failures(runs) == len(runs)


def standing_of(ledger: Ledger, candidate: Candidate) -> Standing | None:
    scored = [run for run in candidate.runs if ledger.merit(run) is not None]
    if not scored:
        return None
    fresh = ledger.merits(confirming_runs(candidate))
    return Standing(
        candidate.params,
        [ledger.sign * merit for merit in fresh or ledger.merits(scored)],
        ledger.failures(candidate.runs),
        bool(fresh),
        max(scored, key=lambda run: ledger.merit(run) or 0.0),
    )


def conclude(ledger: Ledger, caution: float = CAUTION) -> Conclusion | None:
    candidates = (tuned_winner(ledger, caution), ledger.candidates.get("{}"))
    tuned, defaults = (standing_of(ledger, candidate) if candidate else None for candidate in candidates)
    if not (tuned and defaults):
        best = tuned or defaults
        return Conclusion(best, tuned, defaults, None) if best else None
    gain = ledger.sign * (tuned.score - defaults.score)
    if gain < 0 or (tuned.failures >= len(tuned.scores) and not defaults.failures):
        return Conclusion(defaults, tuned, defaults, "defaults_won")
    return Conclusion(tuned, tuned, defaults, _weigh(gain, tuned, defaults))


def _weigh(gain: float, tuned: Standing, defaults: Standing) -> str:
    """Welch's test at 95%."""
    if tuned.spread is None or defaults.spread is None or not tuned.is_confirmed:
        return "too_few_seeds"
    errors = [(side.spread or 0.0) ** 2 / len(side.scores) for side in (tuned, defaults)]
    weights = sum(error**2 / (len(side.scores) - 1) for error, side in zip(errors, (tuned, defaults), strict=True))
    freedom = sum(errors) ** 2 / weights if weights else 1
    critical = min(t for degrees, t in _CRITICAL_T.items() if degrees <= max(1, round(freedom)))
    return "gain" if gain > critical * math.sqrt(sum(errors)) else "within_noise"

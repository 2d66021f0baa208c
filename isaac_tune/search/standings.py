"""The best configuration of a sweep, and how far its score can be trusted."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import fmean

from isaac_tune.model import Params
from isaac_tune.search.ledger import Candidate, Ledger
from isaac_tune.store.state import Run


@dataclass(frozen=True)
class Standing:
    params: Params
    scores: list[float]
    failures: int
    best_run: Run

    @property
    def score(self) -> float:
        return fmean(self.scores)


def ranking(ledger: Ledger, repeats: int = 1) -> list[Candidate]:
    """The configurations that may win, best first. One that still lacks repeats comes after those that have them."""
    standings = [
        ((sum(run.result is not None for run in candidate.runs) >= repeats, *standing), candidate)
        for candidate in ledger.candidates.values()
        if (standing := ledger.standing(candidate))
    ]
    return [candidate for _, candidate in sorted(standings, key=lambda pair: pair[0], reverse=True)]


def standing_of(ledger: Ledger, candidate: Candidate) -> Standing:
    scored = [run for run in candidate.runs if ledger.merit(run) is not None]
    return Standing(
        candidate.params,
        [ledger.sign * merit for merit in ledger.merits(scored)],
        ledger.failures(candidate.runs),
        max(scored, key=lambda run: ledger.merit(run) or 0.0),
    )

"""Stopping hopeless runs, and ranking runs that were stopped together with those that were not."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from isaac_tune.history.history import RECENT, Ledger, launch_order
from isaac_tune.history.lengths import Extent, Lengths, value_at
from isaac_tune.model import Outcome, Role
from isaac_tune.search.auto.settings import Policy
from isaac_tune.store.state import Run

_NO_LONGER_EARLY = 0.3
_START = 0.0
_Merits = dict[float, float]
"""A run's merit at each mark that it reached; at 1.0, its score, and at `_START` its first value."""


@dataclass(frozen=True)
class Hopeless:
    mark: float
    reason: str


class Stopping:
    """Holds only what it can work out again from the sweep's state."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._going_on = dict(policy.marks)
        self._known: dict[str, tuple[object, _Merits]] = {}
        self._passed: dict[str, float] = {}
        self._lengths, self._lengths_from = Lengths([]), 0

    def has_new_mark(self, run: Run) -> bool:
        """A cheap test of whether `judge` could say anything new."""
        if run.plan.role is not Role.SEARCH or not run.curve.count:
            return False
        next_mark = next((mark for mark in self._going_on if mark > self._passed.get(run.id, 0.0)), math.inf)
        return not run.length or run.curve.steps[-1] >= next_mark * run.length * (1 - 1e-9)

    def judge(self, ledger: Ledger, run: Run) -> Hopeless | None:
        merits = self._merits(ledger, run)
        new_marks = [mark for mark in self._going_on if mark in merits and mark > self._passed.get(run.id, 0.0)]
        runs = _first_runs(ledger.ended[-RECENT:] + ledger.running) if new_marks else []
        others = [(other, self._merits(ledger, other)) for other in runs if other is not run]
        for mark in new_marks:
            self._passed[run.id] = mark
            peers = [known for _, known in others if mark in known]
            fell_earlier = sum(other.result is not None and mark not in known for other, known in others)
            if reason := self._reason(merits[mark], mark, peers, fell_earlier):
                return Hopeless(mark, reason)
        return None

    def standings(self, ledger: Ledger) -> list[tuple[Run, float]]:
        """The latest first runs that have ended, and the best ones, each with a normal score.

        At each mark, the runs that got there share out the places that they held, by their merit there. So a stopped
        run keeps its place among all, and is never compared with a score from later in training.
        """
        best = heapq.nlargest(RECENT // 4, ledger.completed, key=lambda run: ledger.sign * (run.score or 0.0))
        runs = sorted({*_first_runs(ledger.ended[-RECENT:]), *_first_runs(best)}, key=launch_order)
        merits = [self._merits(ledger, run) for run in runs]
        failed = [bool(ledger.failures([run])) for run in runs]
        places = np.zeros(len(runs))
        for number, mark in enumerate((*self._going_on, 1.0)):
            here = [at for at, known in enumerate(merits) if not failed[at] and (mark in known or not number)]
            first_known = [
                next((merit for seen, merit in merits[at].items() if seen >= mark), -math.inf) for at in here
            ]
            held = np.sort(places[here]) if number else np.arange(len(runs) - len(here), len(runs), dtype=float)
            places[here] = np.interp(ranks(first_known), np.arange(len(here)), held) if here else []
        places[failed] = (sum(failed) - 1) / 2
        return [(run, NormalDist().inv_cdf((place + 0.5) / len(runs))) for run, place in zip(runs, places, strict=True)]

    def _reason(self, merit: float, mark: float, peers: list[_Merits], fell_earlier: int) -> str | None:
        if len(peers) < self._policy.fewest_peers:
            return None
        better = sum(peer[mark] > merit for peer in peers)
        is_behind = better > max(self._going_on[mark] * (len(peers) + fell_earlier), len(peers) / 2)
        # On a sparse reward most runs tie at the bottom, and none would ever be below the median.
        is_stuck = mark >= _NO_LONGER_EARLY and better >= 2 and all(peer[mark] >= merit for peer in peers)
        if not (is_behind or is_stuck) or not self._predicts(mark, peers):
            return None
        return f"at {mark:.0%} of its training, {better} of the {len(peers)} runs that got as far were better"

    def _predicts(self, mark: float, peers: list[_Merits]) -> bool:
        """Whether, in this very sweep, ranks at the mark say something about the end. They do not where curves dip."""
        if self._policy.least_agreement <= -1:
            return True
        finished = [peer for peer in peers if 1.0 in peer]
        if len(finished) < self._policy.fewest_peers:
            return False
        if mark < _NO_LONGER_EARLY and 2 * sum(peer[mark] < peer[_START] for peer in finished) > len(finished):
            return False  # most runs are in a dip here, and the good ones may be those that dive first
        early, late = ranks([peer[mark] for peer in finished]), ranks([peer[1.0] for peer in finished])
        return bool(early.std() and late.std() and np.corrcoef(early, late)[0, 1] >= self._policy.least_agreement)

    def _merits(self, ledger: Ledger, run: Run) -> _Merits:
        if self._lengths_from != len(ledger.ended):
            self._lengths, self._lengths_from = Lengths(ledger.ended[-RECENT:]), len(ledger.ended)
        extent = self._lengths.of(run)
        version = (extent, run.outcome, run.id in ledger.ranked, run.result or run.curve.count)
        if (known := self._known.get(run.id)) is None or known[0] != version:
            known = self._known[run.id] = (version, self._measure(ledger, run, extent))
        return known[1]

    def _measure(self, ledger: Ledger, run: Run, extent: Extent | None) -> _Merits:
        # What a run logged between its verdict and its death depends on timing, so it is left out.
        judged_at = run.result.hopeless_at if run.result else None
        is_whole = run.outcome is Outcome.COMPLETED and judged_at is None
        merits = {}
        if extent and run.curve.count:
            merits[_START] = ledger.sign * run.curve.values[0]
            reach = judged_at or (1.0 if is_whole else extent.share_done(run.curve) + 1e-9)
            for mark in (mark for mark in self._going_on if mark <= reach):
                if (value := value_at(run.curve, extent, mark)) is not None:
                    merits[mark] = -math.inf if math.isnan(value) else ledger.sign * value
        if judged_at is None and (merit := ledger.promise(run)) is not None:
            merits[1.0] = merit
        return merits


def _first_runs(runs: list[Run]) -> list[Run]:
    """Further seeds go to leaders only, and would raise the bar for everyone else."""
    return [run for run in runs if run.plan.role in (Role.SEARCH, Role.DEFAULTS)]


def ranks(values: list[float]) -> np.ndarray:
    """From 0, with ties sharing their mean rank."""
    ordered = np.sort(values)
    return np.asarray((np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right") - 1) / 2)

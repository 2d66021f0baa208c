"""Stopping hopeless runs, and ranking runs that were stopped together with those that were not."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from isaac_tune.history.history import RECENT, History, launch_order
from isaac_tune.history.lengths import Extent, Lengths, value_at
from isaac_tune.model import Outcome, Role
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.store.state import Run

_NO_LONGER_EARLY = 0.3
_START = 0.0
_RungValues = dict[float, float]
"""A run's merit at each mark that it reached; at 1.0, its score, and at `_START` its first value."""


@dataclass(frozen=True)
class PruneDecision:
    rung: float
    reason: str


class Pruner:
    """Holds only what it can work out again from the sweep's state."""

    def __init__(self, settings: AutoSettings) -> None:
        self._settings = settings
        self._keep_fraction = dict(settings.rungs)
        self._known: dict[str, tuple[object, _RungValues]] = {}
        self._passed: dict[str, float] = {}
        self._lengths, self._lengths_from = Lengths([]), 0

    def has_new_rung(self, run: Run) -> bool:
        """A cheap test of whether `judge` could say anything new."""
        if run.plan.role is not Role.SEARCH or not run.curve.count:
            return False
        next_rung = next((rung for rung in self._keep_fraction if rung > self._passed.get(run.id, 0.0)), math.inf)
        return not run.length or run.curve.steps[-1] >= next_rung * run.length * (1 - 1e-9)

    def judge(self, history: History, run: Run) -> PruneDecision | None:
        utilities = self._rung_values(history, run)
        new_rungs = [rung for rung in self._keep_fraction if rung in utilities and rung > self._passed.get(run.id, 0.0)]
        runs = _first_runs(history.ended[-RECENT:] + history.running) if new_rungs else []
        others = [(other, self._rung_values(history, other)) for other in runs if other is not run]
        for rung in new_rungs:
            self._passed[run.id] = rung
            peers = [known for _, known in others if rung in known]
            fell_earlier = sum(other.result is not None and rung not in known for other, known in others)
            if reason := self._reason(utilities[rung], rung, peers, fell_earlier):
                return PruneDecision(rung, reason)
        return None

    def rank_scores(self, history: History) -> list[tuple[Run, float]]:
        """The latest first runs that have ended, and the best ones, each with a normal score.

        At each mark, the runs that got there share out the places that they held, by their merit there. So a stopped
        run keeps its place among all, and is never compared with a score from later in training.
        """
        best = heapq.nlargest(RECENT // 4, history.completed, key=lambda run: history.sign * (run.score or 0.0))
        runs = sorted({*_first_runs(history.ended[-RECENT:]), *_first_runs(best)}, key=launch_order)
        utilities = [self._rung_values(history, run) for run in runs]
        failed = [bool(history.failures([run])) for run in runs]
        places = np.zeros(len(runs))
        for number, rung in enumerate((*self._keep_fraction, 1.0)):
            here = [at for at, known in enumerate(utilities) if not failed[at] and (rung in known or not number)]
            first_known = [
                next((utility for seen, utility in utilities[at].items() if seen >= rung), -math.inf) for at in here
            ]
            held = np.sort(places[here]) if number else np.arange(len(runs) - len(here), len(runs), dtype=float)
            places[here] = np.interp(ranks(first_known), np.arange(len(here)), held) if here else []
        places[failed] = (sum(failed) - 1) / 2
        return [(run, NormalDist().inv_cdf((place + 0.5) / len(runs))) for run, place in zip(runs, places, strict=True)]

    def _reason(self, utility: float, rung: float, peers: list[_RungValues], fell_earlier: int) -> str | None:
        if len(peers) < self._settings.min_peers:
            return None
        better = sum(peer[rung] > utility for peer in peers)
        is_behind = better > max(self._keep_fraction[rung] * (len(peers) + fell_earlier), len(peers) / 2)
        # On a sparse reward most runs tie at the bottom, and none would ever be below the median.
        is_stuck = rung >= _NO_LONGER_EARLY and better >= 2 and all(peer[rung] >= utility for peer in peers)
        if not (is_behind or is_stuck) or not self._predicts(rung, peers):
            return None
        return f"at {rung:.0%} of its training, {better} of the {len(peers)} runs that got as far were better"

    def _predicts(self, rung: float, peers: list[_RungValues]) -> bool:
        """Whether, in this very sweep, ranks at the mark say something about the end. They do not where curves dip."""
        if self._settings.min_rank_correlation <= -1:
            return True
        finished = [peer for peer in peers if 1.0 in peer]
        if len(finished) < self._settings.min_peers:
            return False
        if rung < _NO_LONGER_EARLY and 2 * sum(peer[rung] < peer[_START] for peer in finished) > len(finished):
            return False  # most runs are in a dip here, and the good ones may be those that dive first
        early, late = ranks([peer[rung] for peer in finished]), ranks([peer[1.0] for peer in finished])
        return bool(
            early.std() and late.std() and np.corrcoef(early, late)[0, 1] >= self._settings.min_rank_correlation
        )

    def _rung_values(self, history: History, run: Run) -> _RungValues:
        if self._lengths_from != len(history.ended):
            self._lengths, self._lengths_from = Lengths(history.ended[-RECENT:]), len(history.ended)
        extent = self._lengths.of(run)
        version = (extent, run.outcome, run.id in history.eligible, run.result or run.curve.count)
        if (known := self._known.get(run.id)) is None or known[0] != version:
            known = self._known[run.id] = (version, self._measure(history, run, extent))
        return known[1]

    def _measure(self, history: History, run: Run, extent: Extent | None) -> _RungValues:
        # What a run logged between its verdict and its death depends on timing, so it is left out.
        judged_at = run.result.pruned_at if run.result else None
        is_whole = run.outcome is Outcome.COMPLETED and judged_at is None
        utilities = {}
        if extent and run.curve.count:
            utilities[_START] = history.sign * run.curve.values[0]
            reach = judged_at or (1.0 if is_whole else extent.fraction_done(run.curve) + 1e-9)
            for rung in (rung for rung in self._keep_fraction if rung <= reach):
                if (value := value_at(run.curve, extent, rung)) is not None:
                    utilities[rung] = -math.inf if math.isnan(value) else history.sign * value
        if judged_at is None and (utility := history.smoothed_utility(run)) is not None:
            utilities[1.0] = utility
        return utilities


def _first_runs(runs: list[Run]) -> list[Run]:
    """Further seeds go to leaders only, and would raise the bar for everyone else."""
    return [run for run in runs if run.plan.role in (Role.SEARCH, Role.DEFAULTS)]


def ranks(values: list[float]) -> np.ndarray:
    """From 0, with ties sharing their mean rank."""
    ordered = np.sort(values)
    return np.asarray((np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right") - 1) / 2)

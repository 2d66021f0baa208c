"""Early stopping: at a rung where too many others were better, or once a run is too slow to beat the leaders."""

from __future__ import annotations

import math

from isaac_tune.history.history import RECENT, History
from isaac_tune.history.ranking import config_score_of, ranking
from isaac_tune.metrics.statistics import rank_correlation
from isaac_tune.model import Role
from isaac_tune.search.auto.rungs import END, START, Rungs, RungValues, first_seed_runs
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.interfaces import PruneDecision, Pruner
from isaac_tune.store.state import Run
from isaac_tune.text import number

_NO_LONGER_EARLY = 0.3
_RUNS_THAT_SHOW_A_TREND = 4
_REVERSED = -0.7
_LEADERS = 3
_TIMES_THE_BEST = 1.5


class RungPruner(Pruner):
    def __init__(self, settings: AutoSettings, rungs: Rungs) -> None:
        self._settings = settings
        self._rungs = rungs
        self._keep_fraction = dict(settings.rungs)
        self._last_judged: dict[str, float] = {}

    def judge(self, history: History, run: Run) -> PruneDecision | None:
        if run.plan.role is not Role.SEARCH or not self._has_new_rung(history, run):
            return None
        values = self._rungs.values(history, run)
        for rung in self._rungs_to_judge(run):
            if rung not in values:
                continue
            self._last_judged[run.id] = rung
            peers, ended_earlier = self._peers(history, run, rung)
            is_behind = self._is_behind(values[rung], rung, peers, ended_earlier)
            if is_behind and self._may_judge(history, rung, values, peers):
                better = sum(peer[rung] > values[rung] for peer in peers)
                reason = f"at {rung:.0%} of its training, {better} of the {len(peers)} runs that got as far were better"
                return PruneDecision(rung, reason)
        return None

    def _has_new_rung(self, history: History, run: Run) -> bool:
        """A cheap test, which most of a run's points do not pass."""
        extent = history.lengths.extent_of(run)
        if extent is None or not run.curve.count:
            return False
        return extent.fraction_done(run.curve) + 1e-9 >= min(self._rungs_to_judge(run), default=math.inf)

    def _rungs_to_judge(self, run: Run) -> list[float]:
        return [rung for rung in self._rungs.fractions if rung > self._last_judged.get(run.id, START)]

    def _peers(self, history: History, run: Run, rung: float) -> tuple[list[RungValues], int]:
        """The values of the other runs that reached the rung, and the number of those that ended before it."""
        peers = []
        ended_earlier = 0
        for other in first_seed_runs(history.ended[-RECENT:] + history.running):
            if other is run or not _sets_a_bar(history, other):
                continue
            values = self._rungs.values(history, other)
            if rung in values:
                peers.append(values)
            elif other.result:
                ended_earlier += 1
        return peers, ended_earlier

    def _is_behind(self, value: float, rung: float, peers: list[RungValues], ended_earlier: int) -> bool:
        if len(peers) < self._settings.min_peers:
            return False
        better = sum(peer[rung] > value for peer in peers)
        places_that_go_on = self._keep_fraction[rung] * (len(peers) + ended_earlier)
        if better > places_that_go_on and better > len(peers) / 2:
            return True
        # On a sparse reward most runs tie at the bottom, and none would ever be below the median.
        ties_for_last = all(peer[rung] >= value for peer in peers)
        return rung >= _NO_LONGER_EARLY and ties_for_last and better >= 2

    def _may_judge(self, history: History, rung: float, own: RungValues, peers: list[RungValues]) -> bool:
        """Whether ranks at the rung say something about the end. They do not where curves dip."""
        settings = self._settings
        if settings.min_rank_correlation <= -1:
            return True
        finished = [peer for peer in peers if END in peer]
        correlation = rank_correlation([peer[rung] for peer in finished], [peer[END] for peer in finished])
        is_early = rung < _NO_LONGER_EARLY
        if len(finished) >= _RUNS_THAT_SHOW_A_TREND and correlation >= settings.min_rank_correlation:
            return not (is_early and _is_in_a_dip(rung, finished))
        if history.objective.is_evaluated:
            return False  # nothing but those ranks ties the training curve to the score
        are_ranks_reversed = len(finished) > 2 and correlation < _REVERSED
        if is_early or len(finished) >= settings.trusted_runs or are_ranks_reversed:
            return False
        # Too few have finished to tell. It must then also have gained less since its start than most others.
        gained_more = sum(peer[rung] - peer[START] > own[rung] - own[START] for peer in peers)
        return gained_more > len(peers) / 2 and not _is_in_a_dip(rung, peers)


def _is_in_a_dip(rung: float, peers: list[RungValues]) -> bool:
    """The good runs may be those that dive first."""
    return sum(peer[rung] < peer[START] for peer in peers) > len(peers) / 2


def _sets_a_bar(history: History, run: Run) -> bool:
    """A run that cannot win sets no bar. Whether a run meets `require` is known only at its end."""
    if run.is_outside or (history.sweep.guards and run.result is None):
        return False
    return not history.scores.violation(history.candidates[run.plan.candidate].runs)


class SpeedPruner(Pruner):
    """The limit lies above the best score, because seeds differ, and the race needs runners-up."""

    def __init__(self) -> None:
        self._limit = math.inf
        self._ended = 0

    def judge(self, history: History, run: Run) -> PruneDecision | None:
        progress = run.live.progress if run.live else None
        if run.plan.role is not Role.SEARCH or progress is None or progress.best_possible is None:
            return None
        if self._ended != len(history.ended):
            self._ended, self._limit = len(history.ended), _limit(history)
        if progress.best_possible <= self._limit:
            return None
        extent = history.lengths.extent_of(run)
        unit = "seconds" if history.objective.counts_seconds else "steps"
        reason = f"it had not reached its target after {number(self._limit)} {unit}, so it could not beat the leaders"
        return PruneDecision(min(1.0, extent.fraction_done(run.curve)) if extent else 1.0, reason)


def _limit(history: History) -> float:
    scores = []
    for candidate in ranking(history)[:_LEADERS]:
        leader = config_score_of(history, candidate)
        if leader and not leader.misses:
            scores.append(leader.score)
    scores.sort()
    if not scores:
        return math.inf
    limit = _TIMES_THE_BEST * scores[0]
    return min(limit, scores[-1]) if len(scores) == _LEADERS else limit

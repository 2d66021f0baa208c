"""Early stopping under `time_to` and `steps_to`: a run that has taken too long already cannot beat the leaders."""

from __future__ import annotations

import math

from isaac_tune.history.history import History
from isaac_tune.history.ranking import config_score_of, ranking
from isaac_tune.model import Role
from isaac_tune.search.auto.pruner import PruneDecision
from isaac_tune.store.state import Run
from isaac_tune.text import number

_LEADERS = 3
_TIMES_THE_BEST = 1.5


class SpeedPruner:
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
        extent = history.ends.extent_of(run)
        unit = "seconds" if history.objective.counts_seconds else "steps"
        reason = f"it had not reached its target after {number(self._limit)} {unit}, so it could not beat the leaders"
        return PruneDecision(min(1.0, extent.fraction_done(run.curve)) if extent else 1.0, reason)


def _limit(history: History) -> float:
    leaders = (config_score_of(history, candidate) for candidate in ranking(history)[:_LEADERS])
    scores = sorted(leader.score for leader in leaders if leader and not leader.misses)
    if not scores:
        return math.inf
    limit = _TIMES_THE_BEST * scores[0]
    return min(limit, scores[-1]) if len(scores) == _LEADERS else limit

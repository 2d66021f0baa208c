"""Which leader deserves another seed."""

from __future__ import annotations

import math

from isaac_tune.history.history import Candidate, History
from isaac_tune.history.ranking import choosing_runs, ranking, seed_noise
from isaac_tune.model import mean
from isaac_tune.search.auto.settings import AutoSettings

CONTENDERS = 8
RACE_Z = 1.5


def next_to_race(history: History, settings: AutoSettings) -> Candidate | None:
    """The contender that could most plausibly be the best. None once no other can catch the leader.

    Seeds in flight count as if they had ended, so free slots go to different contenders and none waits for a round.
    """
    tuned = [candidate for candidate in ranking(history, settings.lcb_z) if candidate.params]
    contenders = tuned[:CONTENDERS]
    if len(contenders) < 2:
        return None
    seeds = {candidate.key: len(choosing_runs(candidate)) for candidate in contenders}
    noise = seed_noise(history)
    if noise is None:  # the first repeats show how much a seed matters
        lacking = [candidate for candidate in contenders if seeds[candidate.key] < min(2, settings.max_seeds)]
        return lacking[0] if lacking else None

    def bound(candidate: Candidate, side: int) -> float:
        average = mean(history.smoothed_utilities(choosing_runs(candidate)))
        return average + side * RACE_Z * noise / math.sqrt(seeds[candidate.key])

    leader, *others = contenders
    reliable = [other for other in others if not history.failures(other.runs)]
    threats = [other for other in reliable if bound(other, +1) > bound(leader, -1)]
    if not threats:
        return None
    open_to_more = [candidate for candidate in (leader, *threats) if seeds[candidate.key] < settings.max_seeds]
    return max(open_to_more, key=lambda candidate: bound(candidate, +1), default=None)

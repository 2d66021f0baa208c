"""Population-based training, to weigh its best checkpoint against that of `auto`. The product has no such strategy.

There is no barrier, and no leader is interrupted. At each milestone a member is compared with all that have passed it,
so it works on any number of slots. A laggard restarts from a leader's checkpoint, with some values drawn again.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.stats import qmc

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.model import Params
from isaac_tune.search.samplers.encoding import SpaceEncoder
from live import learner
from live.choices import LAUNCH_COST, Choice, Job
from live.spaces import Sections, for_learner

_INTERVAL = 20
"""In iterations. The reward is no longer distorted by then."""
_LAGGING_FROM = 0.6
_LEADERS = 2
_REDRAWN = 0.3


@dataclass
class _Member:
    units: np.ndarray | None
    """None for the defaults."""
    training: learner.Training
    iterations: int = 0
    """Since its last start."""
    score: float = 0.0


class _Population:
    def __init__(self, job: Job, sections: Sections, budget: float) -> None:
        self._job = job
        self._space = resolved(Sweep(command="train", **sections)).space
        self._rng = np.random.default_rng(job.seed)
        self._budget = budget
        self._size = int(budget / (1 + LAUNCH_COST))
        self._cost = self._size * (1 + LAUNCH_COST)
        self._passed: dict[int, list[_Member]] = defaultdict(list)

    def run(self) -> Choice:
        design = [None, *qmc.LatinHypercube(len(self._space.dimensions), seed=self._job.seed).random(self._size - 1)]
        for first in range(0, self._size, self._job.slots):
            members = [self._start(units) for units in design[first : first + self._job.slots]]
            for milestone in range(_INTERVAL, learner.ITERATIONS + 1, _INTERVAL):
                for member in members:
                    self._train(member, milestone)
                if milestone < learner.ITERATIONS:
                    worst_first = sorted(members, key=lambda member: member.score)
                    members = [self._kept_or_restarted(member, milestone) for member in worst_first]
        best = max(self._passed[learner.ITERATIONS], key=lambda member: member.score)
        return Choice(self._params(best.units), self._cost, None, self._size, checkpoint=best.training)

    def _params(self, units: np.ndarray | None) -> Params:
        if units is None:
            return {}
        return for_learner(self._space.configure_or_explain(SpaceEncoder(self._space).point(units)))

    def _start(self, units: np.ndarray | None, parent: learner.Training | None = None) -> _Member:
        seed = int(self._rng.integers(900_000))
        return _Member(units, learner.Training(self._job.task, self._params(units), seed, parent))

    def _train(self, member: _Member, milestone: int) -> None:
        member.iterations += _INTERVAL
        member.score = fmean(member.training.curve(member.iterations)[-3:])
        checkpoint = learner.Training(self._job.task, {}, 0, member.training)
        self._passed[milestone].append(_Member(member.units, checkpoint, score=member.score))

    def _kept_or_restarted(self, member: _Member, milestone: int) -> _Member:
        passed = sorted(self._passed[milestone], key=lambda other: -other.score)
        better = [other for other in passed if other.score > member.score]
        if len(better) < _LAGGING_FROM * len(passed) or self._cost + LAUNCH_COST > self._budget + 1e-9:
            return member
        self._cost += LAUNCH_COST
        leader = better[self._rng.integers(min(_LEADERS, len(better)))]
        units = self._rng.random(len(self._space.dimensions))
        if leader.units is not None:
            units = np.where(self._rng.random(len(units)) < _REDRAWN, units, leader.units)
        return self._start(units, leader.training)


def run_population(job: Job, sections: Sections, budget: float) -> Choice:
    return _Population(job, sections, budget).run()

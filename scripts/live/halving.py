"""Successive halving with promotions from checkpoints, to weigh against `auto`'s early stopping.

It pays for the defaults and for as few confirming runs as `auto` can.
A promotion costs a launch, and restarts the episodes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import fmean

from scipy.stats import qmc

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.model import Params
from isaac_tune.search.samplers.encoding import SpaceEncoder
from live import learner
from live.choices import LAUNCH_COST, Choice, Job
from live.spaces import Sections, for_learner

_RUNGS = ((30, 1.0), (60, 0.4), (learner.ITERATIONS, 0.17))
"""The iteration, and the fraction of the configurations that train to it."""
_SCORED_ITERATIONS = 5
_FULL_RUN = 1 + LAUNCH_COST


@dataclass
class _Contender:
    job: Job
    params: Params
    training: learner.Training | None = None
    rewards: list[float] = field(default_factory=list)

    def train_to(self, iteration: int) -> float:
        """The cost."""
        more = iteration - len(self.rewards)
        self.training = learner.Training(self.job.task, self.params, self.job.seed + len(self.rewards), self.training)
        self.rewards += self.training.curve(more)
        return LAUNCH_COST + more / learner.ITERATIONS

    def score(self) -> float:
        return fmean(self.rewards[-_SCORED_ITERATIONS:])


def run_halving(job: Job, sections: Sections, budget: float) -> Choice:
    space = resolved(Sweep(command="train", **sections)).space
    encoder = SpaceEncoder(space)
    fresh_seeds = 2 if budget >= 12 else 1
    cost = 2 * fresh_seeds * _FULL_RUN  # as many runs for the defaults, which here only cost
    count = 1
    while cost + _cost_of_search(count + 1) <= budget:
        count += 1
    design = qmc.LatinHypercube(len(space.dimensions), seed=job.seed).random(count)
    contenders = [_Contender(job, for_learner(space.configure_or_explain(encoder.point(units)))) for units in design]
    for iteration, fraction in _RUNGS:
        contenders = contenders[: _kept(count, fraction)]
        cost += sum(contender.train_to(iteration) for contender in contenders)
        contenders.sort(key=_Contender.score, reverse=True)
    winner = contenders[0].params
    curves = [learner.Training(job.task, winner, job.seed + 1000 + seed).curve() for seed in range(fresh_seeds)]
    return Choice(winner, cost, fmean(fmean(curve[-_SCORED_ITERATIONS:]) for curve in curves), count)


def _kept(count: int, fraction: float) -> int:
    return max(1, round(count * fraction))


def _cost_of_search(count: int) -> float:
    starts = [0, *(iteration for iteration, _ in _RUNGS)]
    return sum(
        _kept(count, fraction) * (LAUNCH_COST + (iteration - start) / learner.ITERATIONS)
        for start, (iteration, fraction) in zip(starts, _RUNGS, strict=False)
    )

"""isaac_tune's own planner on the learner, on a simulated clock."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from simulated_driver import SimulatedDriver, Training

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.history.history import history_of
from isaac_tune.history.ranking import closest_to_require
from isaac_tune.history.verdict import compare
from isaac_tune.metrics.metric import SURVIVAL, TERM
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.model import TERM_CURVE_POINTS, Curve, RunPlan, Term
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.planner import Planner
from isaac_tune.search.rewards.settings import RewardSettings
from rewards import learner
from rewards.picks import REACH, Job, Pick

_SECONDS = [(iteration + 1) / learner.ITERATIONS for iteration in range(learner.ITERATIONS)]


def _key(term: str) -> str:
    return f"env.rewards.{term}.weight"


class _Run(Sequence[tuple[float, float]]):
    """The metric's points. It trains only as far as the planner lets the run go."""

    def __init__(self, job: Job, weights: dict[str, float], seed: int) -> None:
        self._task, self._metric = job.task, job.goal.metric
        self._weights = learner.DEFAULT_WEIGHTS[job.task] | weights
        self._training = learner.Training(job.task, weights, seed)

    def __len__(self) -> int:
        return learner.ITERATIONS

    def __getitem__(self, iteration: Any) -> Any:
        return iteration, self._training[iteration][f"Metrics/{self._metric}"]

    def result_after(self, iterations: int) -> dict[str, Any]:
        """What a worker would report of the terms."""
        outcomes = [learner.outcome(self._task, self._weights, self._training[each]) for each in range(iterations)]
        columns = {name: [each[name] for each in outcomes] for name in outcomes[0]}

        def condensed(name: str) -> Curve:
            return Curve(range(iterations), columns[name], iterations).condensed(TERM_CURVE_POINTS)

        metrics = {TERM + term: score_curve(columns[term], "auto") for term in self._weights}
        terms = {}
        for term, weight in self._weights.items():
            counts_life = term == "alive"  # Isaac Lab's dump would name its function
            steps, values = list(map(int, condensed(term).steps)), condensed(term).values
            terms[term] = Term(key=_key(term), weight=weight, counts_life=counts_life, steps=steps, values=values)
        metrics[SURVIVAL] = score_curve(columns["length"], "auto")
        return {"metrics": metrics, "terms": terms, "survival": condensed("length").values}


def run_ours(job: Job, budget: float, **changes: Any) -> Pick:
    """`changes` are settings of the sweep or constants of the search, for an ablation."""
    goal, own = job.goal, learner.DEFAULT_WEIGHTS[job.task]
    settings = {name: changes.pop(name) for name in list(changes) if name in Sweep.model_fields}
    require = [f"{{{TERM}{term}}} <= {bound}" for term, bound in goal.at_most.items()]
    require += [f"{{{SURVIVAL}}} >= {bound}" for bound in goal.at_least.values()]
    sweep = Sweep(
        command="train",
        seed_arg="--seed",
        hydra_args={
            _key(term): {"loguniform": sorted([own[term] / REACH, own[term] * REACH])} for term in job.searched
        },
        metric=f"Metrics/{goal.metric}",
        mode="min" if goal.metric == "error" else "max",
        require=require,
        compute_budget=f"{budget} runs",
        **settings,
    )
    planner = Planner(resolved(sweep), job.seed, AutoSettings(rewards=RewardSettings(**changes)))
    own_weights = {_key(term): weight for term, weight in own.items()}

    def weights_of(params: dict[str, float]) -> dict[str, float]:
        return {term: params[_key(term)] for term in own if _key(term) in params}

    def train(plan: RunPlan) -> Training:
        run = _Run(job, weights_of(plan.params), plan.seed or 0)
        length = learner.ITERATIONS - 1
        return Training(run, _SECONDS, length, own_weights=own_weights, result_after=run.result_after)

    state = SimulatedDriver(lambda: planner, train).run(sweep, job.seed, job.slots)
    history = history_of(state)
    comparison = compare(history)
    named = comparison.best if comparison else closest_to_require(history)
    cost = math.fsum(run.seconds for run in state.runs.values())
    status = "unmet" if comparison is None else "confirmed" if comparison.best.is_confirmed else "unconfirmed"
    return Pick(weights_of(named.params) if named else {}, cost, status)

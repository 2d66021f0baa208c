"""isaac_tune's own planner on the learner, on a simulated clock."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from simulated_driver import SimulatedDriver, Training

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.history.history import history_of
from isaac_tune.history.ranking import closest_to_require
from isaac_tune.history.verdict import compare
from isaac_tune.metrics.metric import SURVIVAL, TERM
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.model import TERM_CURVE_POINTS, Curve, Outcome, PastRun, RunPlan, RunResult, Term, WarmStart
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.planner import Planner
from isaac_tune.search.rewards.settings import RewardSettings
from rewards import learner
from rewards.picks import REACH, Job, Pick

PAST_RUNS = 6
_SETUP = "the same"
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


def _history(job: Job, kind: str) -> list[PastRun]:
    """Runs as a person makes them: the task's own weights, then one to three changed at a time, all on one seed.

    `alike` runs have the sweep's code. `other` ones trained for 70% as long. `misleading` ones claim the sweep's code,
    but each trained with the opposite of the change that it recorded.
    """
    rng, own = random.Random(job.seed), learner.DEFAULT_WEIGHTS[job.task]
    past_runs = []
    for number in range(PAST_RUNS):
        changed = rng.sample(job.searched, rng.randint(1, 3)) if number else []
        factors = {term: rng.choice([2, 3, 5, 10]) ** rng.choice([-1, 1, 1]) for term in changed}
        power = -1 if kind == "misleading" else 1
        trained = {term: own[term] * factor**power for term, factor in factors.items()}
        recorded = own | {term: own[term] * factor for term, factor in factors.items()}
        iterations = round(learner.ITERATIONS * (0.7 if kind == "other" else 1))
        run = _Run(job, trained, job.seed + 500)
        facts = run.result_after(iterations)
        facts["metrics"][f"Metrics/{job.goal.metric}"] = score_curve(
            [run[each][1] for each in range(iterations)], "auto"
        )
        facts["terms"] = {name: replace(term, weight=recorded[name]) for name, term in facts["terms"].items()}
        result = RunResult(Outcome.COMPLETED, setup="shorter" if kind == "other" else _SETUP, **facts)
        past_runs.append(PastRun({_key(term): recorded[term] for term in job.searched}, result, None, True))
    return past_runs


def run_ours(job: Job, budget: float, history: str | None = None, **changes: Any) -> Pick:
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
    past_runs = _history(job, history) if history else []
    params = [run.params for run in past_runs]
    warm_starts = [WarmStart("logs", params, [0.0] * len(params), past_runs)] if past_runs else []
    constants = AutoSettings(rewards=RewardSettings(**changes))
    planner = Planner(resolved(sweep), job.seed, constants, warm_starts=warm_starts)
    own_weights = {_key(term): weight for term, weight in own.items()}

    def weights_of(params: dict[str, float]) -> dict[str, float]:
        return {term: params[_key(term)] for term in own if _key(term) in params}

    def train(plan: RunPlan) -> Training:
        run = _Run(job, weights_of(plan.params), plan.seed or 0)
        length = learner.ITERATIONS - 1
        return Training(run, _SECONDS, length, own_weights=own_weights, setup=_SETUP, result_after=run.result_after)

    state = SimulatedDriver(lambda: planner, train).run(sweep, job.seed, job.slots)
    comparison = compare(history_of(state))
    named = comparison.best if comparison else closest_to_require(history_of(state))
    cost = math.fsum(run.seconds for run in state.runs.values())
    status = "unmet" if comparison is None else "confirmed" if comparison.best.is_confirmed else "unconfirmed"
    return Pick(weights_of(named.params) if named else {}, cost, status)

"""isaac_tune's own planner on the live learner, on a simulated clock."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from simulated_driver import SimulatedDriver, Training

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.model import RunPlan
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.planner import Planner
from live import learner
from live.choices import LAUNCH_COST, Choice, Job
from live.spaces import Sections, for_learner, learner_name

_SECONDS = [LAUNCH_COST + (iteration + 1) / learner.ITERATIONS for iteration in range(learner.ITERATIONS)]


class _Points(Sequence[tuple[float, float]]):
    """Trains only as far as the planner lets the run go."""

    def __init__(self, training: learner.Training) -> None:
        self._training = training

    def __len__(self) -> int:
        return learner.ITERATIONS

    def __getitem__(self, iteration: Any) -> Any:
        return iteration, self._training[iteration]


def run_auto(job: Job, space: Sections, budget: float, **changes: Any) -> Choice:
    """`changes` are settings of the sweep or constants of the policy, for an ablation."""
    settings = {name: changes.pop(name) for name in list(changes) if name in Sweep.model_fields}
    full_runs = f"{budget / (1 + LAUNCH_COST)} runs"
    sweep = Sweep(command="train", seed_arg="--seed", compute_budget=full_runs, **space, **settings)
    auto_settings = AutoSettings(**changes)
    planner = Planner(resolved(sweep), job.seed, auto_settings)
    defaults = {key: learner.DEFAULTS[learner_name(key)] for key in space["hydra_args"]}

    def train(plan: RunPlan) -> Training:
        points = _Points(learner.Training(job.task, for_learner(plan.params), plan.seed or 0))
        return Training(points, _SECONDS, length=learner.ITERATIONS - 1, dumped=None if plan.params else defaults)

    state = SimulatedDriver(lambda: planner, train).run(sweep, job.seed, job.slots)
    history = history_of(state)
    cost, configurations = math.fsum(run.seconds for run in state.runs.values()), len(history.candidates)
    comparison = compare(history, auto_settings.lcb_z)
    if comparison is None:
        return Choice({}, cost, None, configurations)
    tuned_params = for_learner(comparison.tuned.params) if comparison.tuned else None
    best, interval = comparison.best, comparison.gain.interval if comparison.gain else None
    return Choice(
        for_learner(best.params),
        cost,
        best.score,
        configurations,
        comparison.verdict,
        tuned_params,
        interval,
    )

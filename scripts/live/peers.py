"""The policies to compare with, on real Optuna. They run one trial at a time, so each sees all earlier results."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import optuna

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.model import Params
from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.space import dimensions
from isaac_tune.space.space import Space
from live import learner
from live.choices import LAUNCH_COST, Choice, Job
from live.spaces import Sections, for_learner, learner_name

PEERS = ("isaac_lab", "random", "tpe", "tpe_from_defaults", "tpe_asha", "gp")
_SEEDS_OF_ISAAC_LAB = 3
_FIRST_TRIALS_FROM_DEFAULTS = 4
"""The defaults, and three random ones. Optuna's own ten would make TPE a random search at these budgets."""


def run_peer(job: Job, name: str, sections: Sections, budgets: Sequence[float]) -> list[Choice]:
    """None plans for its budget, so one study serves every budget. Each scores a run by its last value."""
    space = resolved(Sweep(command="train", **sections)).space
    study = _study(name, job.seed)
    seeds = [job.seed + repeat for repeat in range(_SEEDS_OF_ISAAC_LAB if name == "isaac_lab" else 1)]
    full_cost = len(seeds) * (1 + LAUNCH_COST)
    if name == "tpe_from_defaults":
        encoder = SpaceEncoder(space)
        defaults = {key: learner.DEFAULTS[learner_name(key)] for key in sections["hydra_args"]}
        study.enqueue_trial(encoder.point(np.nan_to_num(encoder.invert(defaults), nan=0.5)))
    choices = []
    best = Choice({}, 0.0, None, 0)
    cost = 0.0
    for budget in sorted(budgets):
        while cost + full_cost <= budget + 1e-9:
            trial = study.ask()
            params = for_learner(_suggest(trial, space))
            if name == "tpe_from_defaults" and trial.number == 0:
                params = {}  # the space may hold only a point near them
            score, spent = _train(job.task, params, seeds, trial if name == "tpe_asha" else None)
            cost += spent
            study.tell(trial, score, optuna.trial.TrialState.PRUNED if score is None else None)
            if score is not None and (best.reported_score is None or score > best.reported_score):
                best = Choice(params, cost, score, 0)
        choices.append(Choice(best.params, cost, best.reported_score, len(study.trials)))
    return choices


def _study(name: str, seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    samplers = {
        "gp": optuna.samplers.GPSampler,
        "random": optuna.samplers.RandomSampler,
        "tpe_from_defaults": partial(optuna.samplers.TPESampler, n_startup_trials=_FIRST_TRIALS_FROM_DEFAULTS),
    }
    sampler = samplers.get(name, optuna.samplers.TPESampler)(seed=seed)
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=learner.ITERATIONS // 10, reduction_factor=3)
    return optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)


def _suggest(trial: optuna.Trial, space: Space) -> Params:
    """Inactive parameters are suggested too, because GPSampler models only those that every trial has."""
    point = {key: _suggest_value(trial, key, dimension) for key, dimension in space.dimensions.items()}
    return space.configure_or_explain(point)


def _suggest_value(trial: optuna.Trial, key: str, dimension: dimensions.Dimension) -> Any:
    if isinstance(dimension, dimensions.Choice):
        return trial.suggest_categorical(key, dimension.values)
    if dimension.integer:
        return trial.suggest_int(key, int(dimension.low), int(dimension.high), log=dimension.log)
    return trial.suggest_float(key, dimension.low, dimension.high, log=dimension.log)


def _train(task: str, params: Params, seeds: list[int], prunable: optuna.Trial | None) -> tuple[float | None, float]:
    """The score, or None if it was pruned or diverged; and the cost."""
    last_values = []
    for seed in seeds:
        training = learner.Training(task, params, seed)
        for done in range(1, learner.ITERATIONS) if prunable else ():
            assert prunable
            prunable.report(training[done - 1], done)
            if prunable.should_prune():
                return None, LAUNCH_COST + done / learner.ITERATIONS
        last_values.append(training[learner.ITERATIONS - 1])
    score = fmean(last_values)
    return score if math.isfinite(score) else None, len(seeds) * (1 + LAUNCH_COST)

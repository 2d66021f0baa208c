"""Optuna's samplers with constraints, random search, and a fixed rule. None of them pays for a confirmation."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence

import optuna
from optuna.trial import FrozenTrial

from rewards import learner
from rewards.picks import REACH, Job, Pick

PEERS = ("tpe", "gp", "random", "rule")
_RANDOM_TRIALS = 3


def run_peer(job: Job, name: str, budgets: Sequence[float]) -> list[Pick]:
    """One run at a time, which suits a sampler best, from the defaults on. A smaller budget is an earlier moment."""
    if name == "rule":
        return [Pick(_by_rule(job), 1.0) for _ in budgets]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    own, goal = learner.DEFAULT_WEIGHTS[job.task], job.goal
    study = optuna.create_study(sampler=_sampler(name, job.seed), direction="minimize")
    study.enqueue_trial(dict.fromkeys(job.searched, 1.0))

    def weights_of(factors: dict[str, float]) -> dict[str, float]:
        return {term: own[term] * factor for term, factor in factors.items()}

    def train(trial: optuna.Trial) -> float:
        weights = weights_of({term: trial.suggest_float(term, 1 / REACH, REACH, log=True) for term in job.searched})
        outcome = learner.outcome(job.task, weights, learner.Training(job.task, weights, job.seed).final())
        trial.set_user_attr("excess", goal.excess(outcome))
        return outcome["error"] if goal.metric == "error" else -outcome["success"]

    study.optimize(train, n_trials=int(max(budgets)))
    picks = []
    for budget in budgets:
        best = min(study.trials[: int(budget)], key=lambda trial: (_violation(trial), trial.value))
        picks.append(Pick(weights_of(best.params), budget, "unmet" if _violation(best) else "unconfirmed"))
    return picks


def _sampler(name: str, seed: int) -> optuna.samplers.BaseSampler:
    options = {"seed": seed, "n_startup_trials": 1 + _RANDOM_TRIALS, "constraints_func": _excess}
    if name == "tpe":
        return optuna.samplers.TPESampler(multivariate=True, **options)
    if name == "gp":
        return optuna.samplers.GPSampler(**options)
    return optuna.samplers.RandomSampler(seed)


def _excess(trial: FrozenTrial) -> list[float]:
    return list(trial.user_attrs["excess"])


def _violation(trial: FrozenTrial) -> float:
    return sum(max(0.0, excess) for excess in _excess(trial))


def _by_rule(job: Job) -> dict[str, float]:
    """Bounded weights times 7, the other penalties times 1/3, and the terms of the task and of survival times 3."""
    weights = {}
    for term in job.searched:
        own = learner.DEFAULT_WEIGHTS[job.task][term]
        if term in job.goal.at_most:
            weights[term] = own * 7
        elif own > 0 or re.search("track|error|distance|goal|alive|terminat", term):
            weights[term] = own * 3
        else:
            weights[term] = own / 3
    return weights

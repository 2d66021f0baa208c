"""What a sweep's runs show of its reward, as arrays: each run's weights, terms, score and distance from the bounds."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from isaac_tune.history.history import History
from isaac_tune.history.terms import TermFacts, facts_of, main_term
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM
from isaac_tune.metrics.objective import Bound, Guard
from isaac_tune.model import Cause, Outcome, Params
from isaac_tune.search.rewards.model import Roles
from isaac_tune.store.state import Run

_MOST_RUNS = 80
_PAY_OF_A_LESSER_BONUS = 0.2
_USUAL_SHARE = 0.05
"""Of a penalty, until a run has shown it."""
_USUAL_EXCESS = 2.5
"""Of the defaults over a bound that is given as a number."""
_LARGER_IF_BOUNDED = 5
"""People bound the terms that they can see. A large term reacts strongly, so its first step must not be the largest."""


@dataclass(frozen=True)
class BoundEvidence:
    values: np.ndarray
    """For each run. NaN where it is not known."""
    limits: np.ndarray
    is_upper: bool
    term: int | None
    """The index of the term that is bounded, if it is one term alone."""
    is_about_survival: bool


@dataclass(frozen=True)
class Evidence:
    """Arrays have a row for each run, and a column for each term."""

    params: list[Params]
    keys: list[str | None]
    own_weights: np.ndarray
    roles: Roles
    terms: np.ndarray
    """Without their weights. NaN where they are not known."""
    survival: np.ndarray
    is_whole: np.ndarray
    """Whether the run trained to its end."""
    utilities: np.ndarray
    """NaN for a run that failed."""
    bounds: list[BoundEvidence]
    is_metric_the_terms: bool = False
    """Whether the score is the sum of the terms under the task's own weights."""


def evidence_of(history: History) -> Evidence | None:
    """None until a run has shown its terms."""
    runs = _telling_runs(history)
    facts = [{each.name: each for each in facts_of(run.result)} if run.result else {} for run in runs]
    whole = [each for run, each in zip(runs, facts, strict=True) if each and run.outcome is Outcome.COMPLETED]
    if not whole:
        return None
    known = {name: each for of_run in reversed(whole) for name, each in of_run.items() if each.weight or each.key}
    names = list(known)
    terms = np.array([[each[name].value if name in each else math.nan for name in names] for each in facts])
    early = np.array([[each[name].early_value if name in each else math.nan for name in names] for each in facts])
    survival = np.array([run.result.metrics.get(SURVIVAL, 1.0) if run.result else 1.0 for run in runs])
    falls = {name for of_run in whole for name, each in of_run.items() if each.counts_falls}
    objective = history.objective
    is_own_reward = objective.metric == TASK_REWARD and objective.mode == "max" and not objective.other_metric
    return Evidence(
        params=[run.plan.params for run in runs],
        keys=[each.key for each in known.values()],
        own_weights=np.array([each.weight for each in known.values()]),
        roles=_roles(history, list(known.values()), whole, falls, terms, early, survival),
        terms=terms,
        survival=survival,
        is_whole=np.array([run.outcome is Outcome.COMPLETED for run in runs]),
        utilities=np.array([_utility(history, run) for run in runs]),
        bounds=[each for guard in history.scores.guards for each in _bound_evidence(history, guard, runs, names)],
        is_metric_the_terms=is_own_reward and not objective.is_speed,
    )


def guessed_evidence(history: History, own_weights: Mapping[str, float]) -> Evidence:
    """Before any run has ended: the defaults, as if they did the task well, and broke the bounds on terms."""
    rewards = history.sweep.profile.rewards
    keys, weights = list(own_weights), np.array(list(own_weights.values()))
    is_penalty = weights < 0
    sizes = np.where(is_penalty, _USUAL_SHARE, 1.0) / np.maximum(np.abs(weights), 1e-300)
    pay = sizes * (weights > 0) / max(1, (weights > 0).sum())
    if not pay.any():
        pay[np.argmin(weights)], is_penalty[np.argmin(weights)] = 1 / abs(weights.min() or 1.0), False
    bounds = []
    for guard in history.sweep.guards:
        name = guard.measured.removeprefix(TERM)
        term = next((keys.index(key) for key in rewards.keys_of(name) if key in keys), None)
        ones = dict.fromkeys(guard.names, 1.0)
        for bound in guard.bounds(ones, ones) if term is not None and guard.measured.startswith(TERM) else ():
            if bound.is_upper and bound.limit > 0:
                value = bound.value if guard.is_relative else _USUAL_EXCESS * bound.limit
                bounds.append(BoundEvidence(np.array([value]), np.array([bound.limit]), True, term, False))
    final = sizes / 2
    final[np.array([bound.term for bound in bounds], dtype=int)] *= _LARGER_IF_BOUNDED
    roles = Roles(int(np.argmax(pay * np.abs(weights))), is_penalty, pay, final, early=sizes * 4)
    one = np.ones(1)
    return Evidence([{}], list(keys), weights, roles, sizes[None], one, one.astype(bool), one, bounds)


def _telling_runs(history: History) -> list[Run]:
    """The best and the latest, so that a proposal costs no more in a long sweep."""
    runs = [run for run in history.ended if run.cause is not Cause.USER and not run.lacks_evaluation]
    if history.objective.is_evaluated:
        runs = [run for run in runs if run.outcome is not Outcome.STOPPED]
    winning = filter(history.may_win, runs[: -_MOST_RUNS // 2])
    best = heapq.nlargest(_MOST_RUNS // 2, winning, key=lambda run: history.scores.utility(run) or 0.0)
    return runs if len(runs) <= _MOST_RUNS else [*best, *runs[-_MOST_RUNS // 2 :]]


def _utility(history: History, run: Run) -> float:
    utility = None if history.scores.failures([run]) else history.scores.raw_utility(run)
    return math.nan if utility is None else utility


def _bound_evidence(history: History, guard: Guard, runs: Sequence[Run], names: list[str]) -> list[BoundEvidence]:
    of_runs: list[list[Bound]] = [history.scores.bounds(guard, [run]) for run in runs]
    name = guard.measured.removeprefix(TERM)
    term = names.index(name) if guard.measured.startswith(TERM) and name in names else None
    is_about_survival = guard.measured in (SURVIVAL, *history.sweep.profile.rewards.episode_length)
    evidence = []
    known: list[Bound] = next((bounds for bounds in of_runs if bounds), [])
    for index, example in enumerate(known):
        values = np.array([bounds[index].value if bounds else math.nan for bounds in of_runs])
        limits = np.array([bounds[index].limit if bounds else math.nan for bounds in of_runs])
        evidence.append(BoundEvidence(values, limits, example.is_upper, term, is_about_survival))
    return evidence


def _roles(
    history: History,
    known: list[TermFacts],
    whole: list[dict[str, TermFacts]],
    falls: set[str],
    terms: np.ndarray,
    early: np.ndarray,
    survival: np.ndarray,
) -> Roles:
    names = [each.name for each in known]
    signs = np.array([np.sign(each.weight) or _searched_sign(history, each.key) for each in known])
    is_about_falls = np.array([each.counts_life or each.name in falls for each in known])
    main = names.index(_main(whole, known).name)
    terms, early = np.nan_to_num(terms), np.nan_to_num(early)
    if signs[main] > 0:
        done = np.maximum(terms[:, main] * survival, 0)
    else:
        done = np.maximum(early[:, main].max() - terms[:, main], 0) * (terms[:, main] != 0) * survival
    best = done.max() or abs(terms[:, main]).max() or 1.0
    trust = (done / best) ** 4 + 1e-9 * terms.any(axis=1)  # an idle robot shows little of what the task costs
    final = np.abs(trust @ terms / trust.sum())
    pay = _PAY_OF_A_LESSER_BONUS * final * (signs > 0) * ~is_about_falls
    pay[main] = best
    is_penalty = (signs < 0) & ~is_about_falls & (pay == 0)
    logged = early[terms.any(axis=1)]
    return Roles(main, is_penalty, pay, final, np.exp(np.log(np.abs(logged) + 1e-30).mean(axis=0)))


def _main(whole: list[dict[str, TermFacts]], known: list[TermFacts]) -> TermFacts:
    """The bonus that was learnt best. Else the largest bonus, or in a task without one the penalty that fell most."""
    learnt = list(filter(None, (main_term(list(of_run.values())) for of_run in whole)))
    if learnt:
        return max(learnt, key=lambda each: each.gain)
    earned = [each for each in known if not each.counts_life and not each.counts_falls] or known
    bonuses = [each for each in earned if each.reward > 0]
    if bonuses:
        return max(bonuses, key=lambda each: each.reward)
    return max(earned, key=lambda each: each.gain)


def _searched_sign(history: History, key: str | None) -> float:
    """For a term that the task has switched off."""
    for run in history.completed:
        for term in run.result.terms.values() if run.result else ():
            if term.key == key and term.weight:
                return math.copysign(1, term.weight)
    return 0.0

"""What a sweep's runs show of its reward, as arrays: each run's weights, terms, score and distance from the bounds."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from isaac_tune.arithmetic import plain_name
from isaac_tune.history.history import History
from isaac_tune.history.scores import mean_metrics
from isaac_tune.history.terms import TermFacts, facts_of, main_term
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM
from isaac_tune.metrics.objective import Bound, Guard
from isaac_tune.model import Cause, Outcome, Params, PastRun
from isaac_tune.search.rewards.doubt import Kinship
from isaac_tune.search.rewards.model import Roles
from isaac_tune.search.rewards.past import Past
from isaac_tune.store.state import Run
from isaac_tune.trainers.rewards import Rewards

_MOST_RUNS = 80
_PAY_OF_A_LESSER_BONUS = 0.2
_USUAL_SHARE = 0.05
"""Of a penalty, until a run has shown it."""
_USUAL_EXCESS = 1.4
"""Of the defaults over a bound that is given as a number."""
_LARGER_IF_BOUNDED = 5
"""A term that is to be halved may well be a large one. That reacts strongly, so it must not get the largest step."""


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
class PastEvidence:
    weights: np.ndarray
    kinship: Kinship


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
    """NaN for a run that failed, and for a past one that lacks the metric."""
    bounds: list[BoundEvidence]
    is_metric_the_terms: bool = False
    """Whether the score is the sum of the terms under the task's own weights."""
    past: PastEvidence | None = None

    @property
    def own_runs(self) -> int:
        """The first rows are the sweep's own runs, and the others past ones."""
        return len(self.params) - (len(self.past.weights) if self.past else 0)


def evidence_of(history: History, past_runs: Sequence[PastRun] = ()) -> Evidence | None:
    """None until a completed run has shown its terms. A past run will do, if it has all that are searched."""
    own_runs, past = _telling_runs(history), Past(history, past_runs)
    table = _TermTable(own_runs)
    utilities = np.array([*(_utility(history, run) for run in own_runs), *map(past.utility, past.runs)])
    if not table.known:
        table = _TermTable(past.runs)
        has_all_weights = set(map(plain_name, history.sweep.weight_keys)) <= {each.key for each in table.known}
        if not table.known or not has_all_weights or np.isnan(utilities).all():
            return None
    roles = _roles(history, table)
    runs, objective = [*own_runs, *past.runs], history.objective
    table = table.with_runs(runs)
    bounds: list[BoundEvidence] = []
    for guard in history.scores.guards:
        bounds += _bound_evidence(history, guard, runs, table.names, past)
    is_own_reward = objective.metric == TASK_REWARD and objective.mode == "max"
    is_level_of_curve = not objective.other_metric and not objective.is_speed
    params = [run.plan.params for run in runs]
    keys = [each.key for each in table.known]
    own_weights = np.array([each.weight for each in table.known])
    is_whole = np.array([run.outcome is Outcome.COMPLETED for run in runs])
    kinship = past.kinship
    return Evidence(
        params=params,
        keys=keys,
        own_weights=own_weights,
        roles=roles,
        terms=table.column("value"),
        survival=table.survival,
        is_whole=is_whole,
        utilities=utilities,
        bounds=bounds,
        is_metric_the_terms=is_own_reward and is_level_of_curve,
        past=PastEvidence(past.weights(table.names), kinship) if kinship else None,
    )


class _TermTable:
    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self._rows: list[dict[str, TermFacts]] = []
        self.whole: list[list[TermFacts]] = []
        """The terms of each completed run."""
        survival = []
        for run in runs:
            assert run.result
            facts = facts_of(run.result)
            self._rows.append({each.name: each for each in facts})
            survival.append(run.result.metrics.get(SURVIVAL, 1.0))
            if facts and run.outcome is Outcome.COMPLETED:
                self.whole.append(facts)
        self.survival = np.array(survival)
        by_name: dict[str, TermFacts] = {}
        for facts in reversed(self.whole):
            by_name |= {each.name: each for each in facts if each.weight or each.key}
        self.names = list(by_name)
        self.known = list(by_name.values())
        """Each term, as the first run that has it shows it."""

    def with_runs(self, runs: list[Run]) -> _TermTable:
        """The same terms, for other runs."""
        if runs == self.runs:
            return self
        table = _TermTable(runs)
        table.names, table.known = self.names, self.known
        return table

    def column(self, fact: str) -> np.ndarray:
        """For each run and term. NaN where the run lacks the term."""
        values = np.full((len(self.runs), len(self.names)), math.nan)
        for row, facts in enumerate(self._rows):
            for term, name in enumerate(self.names):
                if name in facts:
                    values[row, term] = getattr(facts[name], fact)
        return values

    def is_about_falls(self) -> np.ndarray:
        """For each term. One run is enough to show it: in the others the robot may never have fallen."""
        names: set[str] = set()
        for facts in self.whole:
            names |= {each.name for each in facts if each.counts_life or each.counts_falls}
        return np.isin(self.names, list(names))


def guessed_evidence(history: History, own_weights: Mapping[str, float]) -> Evidence:
    """Before any run has ended: the defaults, as if they did the task well, and broke the bounds on terms."""
    keys, weights = list(own_weights), np.array(list(own_weights.values()))
    is_penalty = weights < 0
    sizes = np.where(is_penalty, _USUAL_SHARE, 1.0) / np.maximum(np.abs(weights), 1e-300)
    pay = sizes * (weights > 0) / max(1, (weights > 0).sum())
    if not pay.any():  # the largest penalty then stands for the task
        largest = np.argmin(weights)
        pay[largest] = 1 / abs(weights[largest])
        is_penalty[largest] = False
    final = sizes / 2
    bounds: list[BoundEvidence] = []
    for guard in history.sweep.guards:
        for bound in _guessed_bounds(guard, history.sweep.profile.rewards, keys):
            bounds.append(bound)
            if guard.is_relative:
                final[bound.term] = sizes[bound.term] / 2 * _LARGER_IF_BOUNDED
    roles = Roles(int(np.argmax(pay * np.abs(weights))), is_penalty, pay, final, early=sizes * 4)
    one = np.ones(1)
    return Evidence([{}], list(keys), weights, roles, sizes[None], one, one.astype(bool), one, bounds)


def _guessed_bounds(guard: Guard, rewards: Rewards, keys: list[str]) -> Iterator[BoundEvidence]:
    """Only upper bounds on one term."""
    own_keys = [key for key in rewards.keys_of(guard.measured.removeprefix(TERM)) if key in keys]
    if not own_keys or not guard.measured.startswith(TERM):
        return
    ones = dict.fromkeys(guard.names, 1.0)
    for bound in guard.bounds(ones, ones):
        if bound.is_upper and bound.limit > 0:
            value = bound.value if guard.is_relative else _USUAL_EXCESS * bound.limit
            yield BoundEvidence(np.array([value]), np.array([bound.limit]), True, keys.index(own_keys[0]), False)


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


def _bound_evidence(
    history: History, guard: Guard, runs: Sequence[Run], names: list[str], past: Past
) -> Iterator[BoundEvidence]:
    """One for each comparison of the guard."""
    of_runs = [history.scores.bounds(guard, [run]) for run in runs]
    if not any(of_runs) and (stand_in := past.nearest_to_defaults()):
        defaults = mean_metrics([stand_in], guard.names)
        of_runs = [guard.bounds(mean_metrics([run], guard.names), defaults) for run in runs]
    tags = [TERM + name for name in names]
    term = tags.index(guard.measured) if guard.measured in tags else None
    is_about_survival = guard.measured in (SURVIVAL, *history.sweep.profile.rewards.episode_length)
    examples: list[Bound] = next(filter(None, of_runs), [])
    for index, example in enumerate(examples):
        values, limits = np.full((2, len(runs)), math.nan)
        for row, bounds in enumerate(of_runs):
            if bounds:
                values[row], limits[row] = bounds[index].value, bounds[index].limit
        yield BoundEvidence(values, limits, example.is_upper, term, is_about_survival)


def _roles(history: History, table: _TermTable) -> Roles:
    signs = np.array([np.sign(each.weight) or _searched_sign(history, each.key) for each in table.known])
    is_about_falls = table.is_about_falls()
    main = table.names.index(_main(table).name)
    terms, early = np.nan_to_num(table.column("value")), np.nan_to_num(table.column("early_value"))
    has_terms = terms.any(axis=1)
    if signs[main] > 0:
        done = np.maximum(terms[:, main], 0) * table.survival
    else:
        done = np.maximum(early[:, main].max() - terms[:, main], 0) * has_terms * table.survival
    best = done.max() or abs(terms[:, main]).max() or 1.0
    trust = (done / best) ** 4 + 1e-9 * has_terms  # an idle robot shows little of what the task costs
    final = np.abs(trust @ terms / trust.sum())
    pay = _PAY_OF_A_LESSER_BONUS * final * (signs > 0) * ~is_about_falls
    pay[main] = best
    is_penalty = (signs < 0) & ~is_about_falls & (pay == 0)
    usual_early = np.exp(np.log(np.abs(early[has_terms]) + 1e-30).mean(axis=0))
    return Roles(main, is_penalty, pay, final, usual_early)


def _main(table: _TermTable) -> TermFacts:
    """The bonus that was learnt best. Else the largest bonus, or in a task without one the penalty that fell most."""
    learnt = list(filter(None, map(main_term, table.whole)))
    if learnt:
        return max(learnt, key=lambda each: each.gain)
    earned = list(compress(table.known, ~table.is_about_falls())) or table.known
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

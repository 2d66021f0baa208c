"""What a run's reward terms are for, told from their signs and curves, and the bounds that rule out an idle robot."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import correlation

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.metrics.metric import SURVIVAL, TERM, is_from_terms, tags_of
from isaac_tune.metrics.objective import Guard
from isaac_tune.model import RunResult, Term, mean
from isaac_tune.store.state import Run

_LEAST_GAIN = 0.2
"""Of a term's final value. A term that rose by less was not learnt."""
_LIKENESS_TO_FALLS = 0.99
_LEAST_SHARE_LEARNT = 1 / 3
_LEAST_SHARE_LIVED = 1 / 2


@dataclass(frozen=True)
class TermFacts:
    name: str
    key: str | None
    weight: float
    """The task's own."""
    value: float
    """Without the weight, for each step that the robot lived."""
    first_value: float
    early_value: float
    """While the policy explored, from 4% to 16% of its training."""
    counts_life: bool
    counts_falls: bool

    @property
    def reward(self) -> float:
        return self.weight * self.value

    @property
    def is_bonus(self) -> bool:
        """A term that is paid for mere life is none."""
        return self.reward > 0 and not self.counts_life

    @property
    def gain(self) -> float:
        """What training has added to the reward for each step."""
        return self.weight * (self.value - self.first_value)


def facts_of(result: RunResult) -> list[TermFacts]:
    """The terms that were measured."""
    facts = []
    for name, term in result.terms.items():
        weight, value = own_weight(term, result.own_weights), result.metrics.get(TERM + name)
        if weight is not None and value is not None and term.values:
            early = mean(term.values[len(term.values) // 25 : math.ceil(len(term.values) * 4 / 25)])
            counts_falls = weight < 0 and _counts_falls(term.values, result.survival)
            facts.append(
                TermFacts(name, term.key, weight, value, term.values[0], early, term.counts_life, counts_falls)
            )
    return facts


def _counts_falls(values: Sequence[float], survival: Sequence[float]) -> bool:
    """Such a term is paid once in an episode that ends early, so for each step it goes as 1 / survival - 1."""
    if len(values) != len(survival) or min(survival) <= 0 or max(survival) < 1.2 * min(survival):
        return False
    if max(values) <= 0 or min(values) > 0.2 * max(values):
        return False
    return correlation(values, [1 / share for share in survival]) > _LIKENESS_TO_FALLS


def own_weight(term: Term, own_weights: Mapping[str, float] | None) -> float | None:
    return (own_weights or {}).get(term.key or "", term.weight)


def main_term(facts: Sequence[TermFacts]) -> TermFacts | None:
    """The bonus that training has raised the most. None if it has raised none."""
    bonuses = [each for each in facts if each.is_bonus]
    learnt = [each for each in bonuses if each.gain >= _LEAST_GAIN * each.reward]
    return max(learnt, key=lambda each: each.gain, default=None)


def shares(facts: Sequence[TermFacts]) -> dict[str, float]:
    """Each term's reward, as a signed share of the sum of all terms' sizes."""
    total = sum(abs(each.reward) for each in facts) or 1.0
    return {each.name: each.reward / total for each in facts}


def bounds_against_idling(sweep: ResolvedSweep, runs: Sequence[Run]) -> list[Guard]:
    """A robot that falls or stands still pays few penalties. The user's own bound on the same thing replaces ours.

    `runs` are those with a score. The defaults are the measure, and without them the run that did the most.
    """
    named = [name for guard in sweep.guards for name in guard.names]
    if not any(map(is_from_terms, [*named, *tags_of(sweep.metric)])):
        return []
    defaults = [run for run in runs if not run.plan.params]
    measured = defaults or runs
    results = [run.result for run in measured if run.result]
    guards = []
    life_tags = [SURVIVAL, *sweep.profile.rewards.episode_length]
    if results and not set(life_tags) & set(named):
        guards += _bound_on_living(results, life_tags, bool(defaults), has_tasks=bool(sweep.tasks))
    if not sweep.tasks:
        guards += _bound_on_learning(results, bool(defaults), named)
    return guards


def _bound_on_living(results: list[RunResult], tags: list[str], are_defaults: bool, has_tasks: bool) -> list[Guard]:
    for tag in tags:
        if all(tag in result.metrics for result in results):
            lived = [result.metrics[tag] for result in results]
            usual = max(lived)
            if are_defaults or has_tasks:
                usual = mean(lived)
            meaning = f"it lives less than half as long as {_measure(are_defaults)}"
            return [Guard(f"{{{tag}}} >= {_LEAST_SHARE_LIVED * usual:.3g}", meaning)]
    return []


def _bound_on_learning(results: list[RunResult], are_defaults: bool, named: list[str]) -> list[Guard]:
    if are_defaults:
        results = results[:1]
    learnt = [main_term(facts_of(result)) for result in results]
    main = max(filter(None, learnt), key=lambda each: each.gain, default=None)
    if main is None or main.weight <= 0:
        return []
    can_be_written = not {"{", "}"} & set(main.name)
    if TERM + main.name in named or not can_be_written:
        return []
    least = main.first_value + _LEAST_SHARE_LEARNT * (main.value - main.first_value)
    meaning = f"it hardly does the task, with less than a third of what {_measure(are_defaults)} learnt of {main.name}"
    return [Guard(f"{{{TERM}{main.name}}} >= {least:.3g}", meaning)]


def _measure(are_defaults: bool) -> str:
    return "the defaults" if are_defaults else "another run"

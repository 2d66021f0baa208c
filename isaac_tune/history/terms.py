"""What a run's reward terms are for, told from their signs and curves, and the bounds that rule out an idle robot."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import correlation

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM, tags_of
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
    bonuses = [each for each in facts if each.reward > 0 and not each.counts_life]
    learnt = [each for each in bonuses if each.gain >= _LEAST_GAIN * each.reward]
    return max(learnt, key=lambda each: each.gain, default=None)


def shares(facts: Sequence[TermFacts]) -> dict[str, float]:
    """Each term's reward, as a signed share of the sum of all terms' sizes."""
    total = sum(abs(each.reward) for each in facts) or 1.0
    return {each.name: each.reward / total for each in facts}


def bounds_against_idling(sweep: ResolvedSweep, runs: Sequence[Run]) -> Iterator[Guard]:
    """A robot that falls or stands still pays few penalties. The user's own bound on the same thing replaces ours.

    `runs` are those with a score. The defaults are the measure, and without them the run that did the most.
    """
    named = [name for guard in sweep.guards for name in guard.names]
    if not any(name == TASK_REWARD or name.startswith(TERM) for name in [*named, *tags_of(sweep.metric)]):
        return
    defaults = [run.result for run in runs if run.result and not run.plan.params]
    results = defaults or [run.result for run in runs if run.result]
    measure = "the defaults" if defaults else "another run"
    life_tags = [SURVIVAL, *sweep.profile.rewards.episode_length]
    tag = next((tag for tag in life_tags if results and all(tag in each.metrics for each in results)), None)
    if tag and not set(life_tags) & set(named):
        lived = [result.metrics[tag] for result in results]
        least = _LEAST_SHARE_LIVED * (mean(lived) if defaults or sweep.tasks else max(lived))
        yield Guard(f"{{{tag}}} >= {least:.3g}", f"it lives less than half as long as {measure}")
    learnt = filter(None, (main_term(facts_of(result)) for result in (defaults[:1] or results)))
    main = None if sweep.tasks else max(learnt, key=lambda each: each.gain, default=None)
    if main and main.weight > 0 and TERM + main.name not in named and not {"{", "}"} & set(main.name):
        least = main.first_value + _LEAST_SHARE_LEARNT * (main.value - main.first_value)
        meaning = f"it hardly does the task, with less than a third of what {measure} learnt of {main.name}"
        yield Guard(f"{{{TERM}{main.name}}} >= {least:.3g}", meaning)

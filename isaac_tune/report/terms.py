"""The reward's terms, for the defaults and for the tuned configuration: what changed, and what trades against what."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median, variance

from isaac_tune.history.history import RECENT, History
from isaac_tune.history.ranking import ConfigScore
from isaac_tune.history.scores import mean_metrics
from isaac_tune.history.terms import TermFacts, facts_of, shares
from isaac_tune.metrics.metric import SURVIVAL, TERM
from isaac_tune.metrics.statistics import rank_correlation, t_quantile
from isaac_tune.model import mean
from isaac_tune.store.state import Run

_BORROWED_DOF = 1
"""With so few seeds, a term's noise leans on that of the other terms, as if they were one more seed."""
_FEWEST_TERMS_TO_BORROW = 3
_FEWEST_CONFIGURATIONS = 5
_Z_OF_A_TRADE_OFF = 2.0
_LEAST_SHARE_TO_TRADE = 0.02
_LEAST_SPREAD_TO_TRADE = 1.1
_MOST_TRADE_OFFS = 4


@dataclass(frozen=True, kw_only=True)
class TermChange:
    """One term without its weight, for each step that the robot lived; or `survival`, which has no weight."""

    name: str
    defaults: float | None
    tuned: float
    change: float | None = None
    """Relative to the defaults' size."""
    is_beyond_noise: bool | None = None
    """By a 95% interval over the seeds. None if there are too few."""
    default_weight: float | None = None
    weight: float | None = None
    share: float | None = None
    """Of the defaults' reward, with its sign."""


@dataclass(frozen=True, kw_only=True)
class BoundResult:
    """A bound of `require`, as the tuned configuration stands to it."""

    source: str
    value: float
    limit: float
    is_met: bool
    defaults: float | None


def term_changes(history: History, tuned: ConfigScore, defaults: ConfigScore | None) -> list[TermChange]:
    """The largest share first. Tasks have terms of their own, so a sweep over several has no such table."""
    result, reference = tuned.best_run.result, (defaults or tuned).best_run.result
    assert result
    assert reference
    if history.sweep.tasks or not result.terms:
        return []
    facts = facts_of(reference)
    own_weights = {each.name: each.weight for each in facts}
    share_of = shares(facts)
    names = [name for name, term in result.terms.items() if not term.counts_life]
    names.sort(key=lambda name: -abs(share_of.get(name, 0)))
    tags = [*(TERM + name for name in names), SURVIVAL]
    ours = mean_metrics(tuned.runs, tags)
    theirs = mean_metrics(defaults.runs, tags) if defaults else {}
    noise = _Noise(history, [tuned, defaults], ours.keys() & theirs.keys()) if defaults else None
    changes = []
    for tag, value in ours.items():
        name = tag.removeprefix(TERM)
        change = TermChange(name=name, tuned=value, defaults=theirs.get(tag))
        if noise and tag in theirs:
            change = replace(change, is_beyond_noise=noise.is_beyond(tag, value, theirs[tag]))
        if theirs.get(tag):
            change = replace(change, change=(value - theirs[tag]) / abs(theirs[tag]))
        if tag != SURVIVAL:
            weight = result.terms[name].weight
            change = replace(change, weight=weight, default_weight=own_weights.get(name), share=share_of.get(name))
        changes.append(change)
    return changes


class _Noise:
    """Between seeds, pooled over both sides. A term that is always above 0 varies in proportion to its size."""

    def __init__(self, history: History, sides: Sequence[ConfigScore], tags: set[str]) -> None:
        groups = [history.scores.scored(side.candidate.runs) for side in sides]
        self._dof = sum(len(runs) - 1 for runs in groups)
        self._error_factor = math.sqrt(sum(1 / len(side.runs) for side in sides))
        self._of_logs: dict[str, float] = {}
        self._of_values: dict[str, float] = {}
        for tag in tags if self._dof else ():
            values = [_values_of(runs, tag) for runs in groups]
            if all(value > 0 for of_side in values for value in of_side):
                self._of_logs[tag] = self._pooled([list(map(math.log, of_side)) for of_side in values])
            else:
                self._of_values[tag] = self._pooled(values)

    def _pooled(self, groups: list[list[float]]) -> float:
        return sum(variance(values) * (len(values) - 1) for values in groups if len(values) > 1) / self._dof

    def is_beyond(self, tag: str, ours: float, theirs: float) -> bool | None:
        if not self._dof:
            return None
        if tag in self._of_values:
            return abs(ours - theirs) > t_quantile(self._dof) * math.sqrt(self._of_values[tag]) * self._error_factor
        varying = [each for each in self._of_logs.values() if each > 0]
        borrowed = _BORROWED_DOF if len(varying) >= _FEWEST_TERMS_TO_BORROW else 0
        usual = median(varying) if borrowed else 0.0
        noise = math.sqrt((self._dof * self._of_logs[tag] + borrowed * usual) / (self._dof + borrowed))
        return abs(math.log(ours / theirs)) > t_quantile(self._dof + borrowed) * noise * self._error_factor + 1e-6


def _values_of(runs: Sequence[Run], tag: str) -> list[float]:
    return [run.result.metrics[tag] for run in runs if run.result and tag in run.result.metrics]


def bound_results(history: History, tuned: ConfigScore, defaults: ConfigScore | None) -> list[BoundResult]:
    """Our own bounds, against an idle robot, are among them only if they are broken."""
    scores, results = history.scores, []
    for guard in scores.guards:
        theirs = scores.bounds(guard, defaults.runs) if defaults else []
        for index, bound in enumerate(scores.bounds(guard, scores.judged(tuned.candidate.runs))):
            if guard.meaning is None or bound.violation:
                before = theirs[index].value if theirs else None
                results.append(
                    BoundResult(
                        source=guard.source,
                        value=bound.value,
                        limit=bound.limit,
                        is_met=not bound.violation,
                        defaults=before,
                    )
                )
    return results


def trade_offs(history: History) -> list[str]:
    """Pairs of terms of which one got worse as the other got better, over the configurations that were tried."""
    rows = _terms_of_configurations(history)
    if len(rows) < _FEWEST_CONFIGURATIONS or history.sweep.tasks:
        return []
    share_of = shares(list(rows[0].values()))
    bounded = {name.removeprefix(TERM) for name in history.sweep.named_metrics}
    columns = {}
    for name, facts in rows[0].items():
        values = [row[name].value for row in rows if name in row]
        matters = name in bounded or abs(share_of[name]) >= _LEAST_SHARE_TO_TRADE
        varies = max(map(abs, values)) > _LEAST_SPREAD_TO_TRADE * min(map(abs, values))
        has_a_direction = facts.weight and not facts.counts_life
        if len(values) < len(rows) or not has_a_direction:
            continue
        if matters and varies:
            columns[name] = [math.copysign(1, facts.weight) * value for value in values]
    found = []
    for first, second in combinations(sorted(columns, key=lambda name: rows[0][name].weight > 0), 2):
        correlation = rank_correlation(columns[first], columns[second])
        if correlation * math.sqrt(len(rows) - 1) <= -_Z_OF_A_TRADE_OFF:
            found.append((not bounded & {first, second}, correlation, first, second))
    texts = []
    for _, correlation, first, second in sorted(found)[:_MOST_TRADE_OFFS]:
        better = "More" if rows[0][first].weight > 0 else "Less"
        worse = "less" if rows[0][second].weight > 0 else "more"
        texts.append(
            f"{better} {first} came with {worse} {second} "
            f"(rank correlation {abs(correlation):.2f}, over {len(rows)} configurations)."
        )
    return texts


def _terms_of_configurations(history: History) -> list[dict[str, TermFacts]]:
    """Of each one's first completed run. A robot that fell is worse at everything, and would hide what trades."""
    firsts = {run.plan.candidate: run.result for run in reversed(history.completed[:RECENT]) if run.result}
    results = [result for result in reversed(firsts.values()) if result.terms]
    lived = [result.metrics.get(SURVIVAL, 1.0) for result in results]
    healthy = [result for result, share in zip(results, lived, strict=True) if share >= mean(lived) / 2]
    return [{each.name: each for each in facts_of(result)} for result in healthy]

"""Which configurations break which bound, and by how much."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from isaac_tune.history.history import Candidate, History
from isaac_tune.metrics.objective import Bound, Guard
from isaac_tune.store.state import Run
from isaac_tune.text import count, listing, number


def bounds_of(history: History, guard: Guard, runs: Sequence[Run]) -> list[Bound]:
    """For one configuration's runs. Empty if a number is not known."""
    return history.scores.bounds(guard, history.scores.judged(runs))


def breakers_of(history: History, guard: Guard) -> list[Candidate]:
    """The defaults first, and then those that come closest."""
    violations = {}
    for candidate in history.candidates.values():
        if not history.scores.violation(candidate.runs):
            continue
        bounds = bounds_of(history, guard, candidate.runs)
        if _is_broken(bounds):
            violations[candidate] = sum(bound.violation for bound in bounds) or math.inf
    return sorted(violations, key=lambda candidate: (bool(candidate.params), violations[candidate]))


def breaches(history: History, runs: Sequence[Run]) -> list[str]:
    """A few words for each bound that one configuration's runs break, such as `slip is 0.3, 20% above 0.25`."""
    if not history.scores.violation(runs):
        return []
    texts = []
    for guard, bounds in _broken_guards(history, runs):
        if bounds and guard.has_fixed_limits:
            texts.append(f"{guard.measured} is {_distance_text(bounds)}")
        else:
            texts.append(f"{guard.source} has {_distance_text(bounds)}")
    return texts


def broken_bounds_text(history: History, runs: Sequence[Run]) -> str:
    """As `breaches`, but in whole clauses that give each bound as it was written."""
    texts = []
    for guard, bounds in _broken_guards(history, runs):
        if guard.meaning:
            had = f"{guard.measured} is {_distance_text(bounds)}"
            texts.append(f"{guard.meaning}: {had} (a bound of your own on that replaces this one)")
        elif bounds:
            texts.append(f"it breaks {guard.source}, with {_distance_text(bounds)}")
        elif guard.is_relative:
            texts.append(f"it cannot be held to {guard.source} while it or the defaults have no value for that")
        else:
            texts.append(f"it breaks {guard.source}, with no value")
    return "; ".join(texts)


def ineligible_lines(history: History) -> Iterator[str]:
    """One for each bound that a configuration breaks."""
    for guard in history.scores.guards:
        breakers = breakers_of(history, guard)
        if not breakers:
            continue
        each = []
        for candidate in breakers:
            who = f"run {candidate.runs[0].id}" if candidate.params else "the defaults"
            each.append(f"{who} ({_distance_text(bounds_of(history, guard, candidate.runs))})")
        bound = f"{guard.source}, our bound against an idle robot" if guard.meaning else guard.source
        yield f"Ineligible under {bound}: {count(len(breakers), 'configuration')}. {_capitalised(listing(each))}."


def _broken_guards(history: History, runs: Sequence[Run]) -> Iterator[tuple[Guard, list[Bound]]]:
    for guard in history.scores.guards:
        bounds = bounds_of(history, guard, runs)
        if _is_broken(bounds):
            yield guard, bounds


def _is_broken(bounds: list[Bound]) -> bool:
    """A configuration without a value cannot show that it meets the bound."""
    return not bounds or any(bound.violation for bound in bounds)


def _distance_text(bounds: list[Bound]) -> str:
    if not bounds:
        return "no value"
    bound = max(bounds, key=lambda each: each.violation)
    value, limit = number(bound.value), number(bound.limit)
    side = "above" if bound.is_upper else "below"
    if not bound.excess:
        return f"{value}, just at the limit"
    if not bound.limit:
        return f"{value}, {side} 0"
    percent = 100 * bound.violation
    share = f"{percent:.0f}%" if percent >= 1 else f"{percent:.1g}%"
    return f"{value}, {share} {side} {limit}"


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]

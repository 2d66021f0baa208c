"""The terms and the bounds of a result in words, for the terminal and the page."""

from __future__ import annotations

import math
from collections.abc import Iterator

from isaac_tune.report.result import SweepResult
from isaac_tune.report.terms import BoundResult, TermChange
from isaac_tune.text import aligned, number

_NOISE_WORDS = {True: "more than noise", False: "within noise", None: "too few seeds to tell"}


def term_lines(result: SweepResult) -> list[str]:
    if not result.terms or not result.tunes_rewards:
        return []
    title = "The terms without their weights, for each step that the robot lived:"
    return [title, *(f"  {line}" for line in aligned(term_rows(result))), *result.trade_offs]


def term_rows(result: SweepResult) -> list[list[str]]:
    """With the titles first."""
    side = "tuned" if result.tuned else "closest"
    if result.defaults is None:
        return [
            ["term", "weight", side],
            *([term.name, _weight(term.weight), number(term.tuned)] for term in result.terms),
        ]
    rows = [["term", "weight", "defaults", side, "change", ""]]
    for term in result.terms:
        noise = ""
        if term.defaults not in (None, term.tuned):
            noise = _NOISE_WORDS[term.is_beyond_noise]
        rows.append(
            [term.name, _weights(term), number(term.defaults), number(term.tuned), _percent(term.change), noise]
        )
    return rows


def bound_lines(result: SweepResult) -> Iterator[str]:
    for bound in result.bounds:
        word = "Met" if bound.is_met else "Not met"
        before = "" if bound.defaults is None else f"; the defaults have {number(bound.defaults)}"
        yield f"{word}: {bound.source}, with {number(bound.value)} against {number(bound.limit)}{before}."


def cost_lines(result: SweepResult) -> Iterator[str]:
    """For a goal that is out of reach: what the closest configuration pays, and what the whole way might."""
    closest, defaults = result.closest, result.defaults
    if closest is None or not closest.params:
        return
    if defaults is None or not defaults.score:
        return
    change = (closest.score - defaults.score) / abs(defaults.score)
    scores = f"{number(closest.score)} against the defaults' {number(defaults.score)}"
    yield f"Its {result.objective} is {scores} ({_percent(change)})."
    is_worse = (change < 0) == (result.mode == "max")
    for bound in result.bounds:
        way = _share_of_the_way(bound)
        if way is None:
            continue
        text = f"It got {way:.0%} of the way to {bound.source}."
        if is_worse and closest.score / defaults.score > 0 and way >= 0.25:
            whole = (closest.score / defaults.score) ** (1 / way) - 1
            text += f" At the same rate, the whole way would change {result.objective} by about {_percent(whole)}."
        yield text


def _share_of_the_way(bound: BoundResult) -> float | None:
    """On a log scale. None unless it went towards a bound that it still breaks."""
    if bound.is_met or bound.defaults is None or min(bound.value, bound.limit, bound.defaults) <= 0:
        return None
    if bound.limit == bound.defaults:
        return None
    share = math.log(bound.value / bound.defaults) / math.log(bound.limit / bound.defaults)
    return share if 0 < share < 1 else None


def _weights(term: TermChange) -> str:
    if term.default_weight is None or _weight(term.default_weight) == _weight(term.weight):
        return _weight(term.weight)
    return f"{_weight(term.default_weight)} -> {_weight(term.weight)}"


def _weight(weight: float | None) -> str:
    return "" if weight is None else f"{weight:.3g}"


def _percent(change: float | None) -> str:
    if change is None:
        return ""
    percent = round(100 * change)
    return f"{percent:+d}%" if percent else "0%"

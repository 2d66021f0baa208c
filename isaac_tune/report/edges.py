"""A winner at the edge of what was searched, and the range to try next."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from isaac_tune.history.history import History
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.metrics.statistics import rank_correlation
from isaac_tune.model import Params, is_number, mean
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.parts import Simple
from isaac_tune.space.space import Space
from isaac_tune.space.syntax import describe_entry

_EDGE_FRACTION = 0.05
_FEWEST_TO_TEST = 5
_Z_OF_ONE_IN_TEN = 1.28


def edge_of(declared: Simple, value: Any) -> str | None:
    """`lower` or `upper`, if the value lies at that end of what was searched."""
    if not is_number(value):
        return None
    if isinstance(declared, Range) and declared.size > 2:
        margin = max(_EDGE_FRACTION, 1 / declared.size)
        unit = declared.to_unit(value)
        at_low, at_high = unit < margin or value <= declared.low, unit > 1 - margin or value >= declared.high
    elif isinstance(declared, Choice) and declared.size > 2 and all(map(is_number, declared.values)):
        at_low, at_high = value <= min(declared.values), value >= max(declared.values)
    else:
        return None
    if at_low:
        return "lower"
    return "upper" if at_high else None


def promising_ranges(history: History, space: Space, params: Params) -> dict[str, str]:
    """The wider ranges that the sweep's scores speak for."""
    return {
        key: advice
        for key, advice in wider_ranges(space, params).items()
        if _scores_rise_towards(history, key, edge_of(space.dimensions[key], params[key]), params)
    }


def wider_ranges(space: Space, params: Params) -> dict[str, str]:
    """For each key whose value lies at an edge, advice on a wider range."""
    advice = {}
    for key, dimension in space.dimensions.items():
        edge = edge_of(dimension, params.get(key))
        if edge is None:
            continue
        if isinstance(dimension, Choice):
            wider: Choice | Range = _wider_choice(dimension, edge)
        else:
            wider = _wider_range(dimension, edge, params[key])
        if wider != dimension:
            condition = " (keep its `when`)" if key in space.conditions else ""
            advice[key] = (
                f"The best {key}, {params[key]:g}, is at the {edge} edge of its range. Try "
                f"{yaml_line(describe_entry(wider))}{condition} with a larger budget, in the same folder: its runs "
                "are kept."
            )
    return advice


def _scores_rise_towards(history: History, key: str, edge: str | None, winner: Params) -> bool:
    """Spearman's test on the other configurations. A value that does not matter lands on an edge by chance."""
    values, utilities = [], []
    for candidate in history.candidates.values():
        if candidate.params != winner and is_number(candidate.params.get(key)) and candidate.runs:
            scored = history.scores.utilities(candidate.runs)
            values.append(candidate.params[key] if edge == "upper" else -candidate.params[key])
            utilities.append(mean(scored) if scored else -math.inf)
    if len(values) < _FEWEST_TO_TEST:
        return True
    return rank_correlation(values, utilities) * math.sqrt(len(values) - 1) > _Z_OF_ONE_IN_TEN


def _wider_range(old: Range, edge: str, value: float) -> Range:
    """The range, extended at that edge by half of its width, on its own scale."""
    if old.shape:
        return old
    end = max(old.high, value) if edge == "upper" else min(old.low, value)
    sign = 1 if edge == "upper" else -1
    if old.log:
        further = end * (old.high / old.low) ** (sign / 2)  # below 0, that ratio is under 1
    else:
        further = end + sign * (old.high - old.low) / 2
    further = _short_of_usual_bounds(end, further, old.integer)
    if old.step:  # the values so far must stay on the steps
        further = round(old.low + int((further - old.low) / old.step + sign * 1e-9) * old.step, 12)
    new_end = int(further) if old.integer else further
    return replace(old, high=max(old.high, new_end)) if edge == "upper" else replace(old, low=min(old.low, new_end))


def _wider_choice(old: Choice, edge: str) -> Choice:
    end, second, third = sorted(old.values, reverse=edge == "upper")[:3]
    are_integers = all(isinstance(value, int) for value in old.values)
    is_geometric = min(old.values) > 0 and not math.isclose(end - second, second - third)
    further = _short_of_usual_bounds(end, end * end / second if is_geometric else 2 * end - second, are_integers)
    if further == end or old.weights:
        return old
    value = int(further) if are_integers else further
    return replace(old, values=(*old.values, value) if edge == "upper" else (value, *old.values))


def _short_of_usual_bounds(end: float, further: float, is_integer: bool) -> float:
    """Few parameters may change their sign, and a discount or a probability may not pass 1."""
    if is_integer:
        return max(round(further), min(end, 1)) if end >= 0 else round(further)
    if end >= 0 >= further or end < 0 <= further:
        further = end / 2
    elif end < 1 <= further:
        further = (end + 1) / 2
    elif end == 1 < further:
        return end
    return float(f"{further:.4g}")

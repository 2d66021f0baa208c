"""The figures of the live benchmark, from its judged choices."""

from __future__ import annotations

import math
from collections import defaultdict
from statistics import fmean, variance
from typing import Any

Record = dict[str, Any]

LARGE_GAIN = 0.15


def summarise(choices: list[Record]) -> list[Record]:
    """A row for each policy and budget."""
    groups = defaultdict(list)
    for choice in choices:
        groups[choice["policy"], choice["budget"]].append(choice)
    return [
        {"policy": policy, "budget": budget, "sweeps": len(group)}
        | _mean_over_tasks(group, "regret")
        | _mean_over_tasks(group, "bias")
        | {"most_cost": max(each["cost"] for each in group)}
        | {"configurations": fmean(each["configurations"] for each in group)}
        | _verdicts(group)
        for (policy, budget), group in groups.items()
    ]


def _mean_over_tasks(choices: list[Record], figure: str) -> Record:
    """The standard error is over repetitions, for these tasks."""
    by_task = defaultdict(list)
    for choice in choices:
        if figure in choice:
            by_task[choice["task"]].append(choice[figure])
    if not by_task:
        return {}
    error = None
    if min(map(len, by_task.values())) > 1:
        error = math.sqrt(sum(variance(values) / len(values) for values in by_task.values())) / len(by_task)
    means = {task: fmean(values) for task, values in by_task.items()}
    return {figure: fmean(means.values()), f"{figure}_error": error, f"{figure}_by_task": means}


def _verdicts(choices: list[Record]) -> Record:
    compared = [choice for choice in choices if "true_gain" in choice]
    if not compared:
        return {}
    large = [choice for choice in compared if choice["true_gain"] > LARGE_GAIN]
    intervals = [choice["is_gain_in_interval"] for choice in compared if "is_gain_in_interval" in choice]
    return {
        "large_gains": len(large),
        "large_gains_called": sum(choice["verdict"] == "gain" for choice in large),
        "false_gains": sum(choice["verdict"] == "gain" and choice["true_gain"] <= 0 for choice in compared),
        "intervals": len(intervals),
        "intervals_that_hold": sum(intervals),
    }


def line_of(row: Record) -> str:
    line = f"{row['policy']:<28} {row['budget']:>4g}  regret {_with_error(row, 'regret')}"
    line += f"  bias {_with_error(row, 'bias')}  {row['configurations']:.0f} configurations"
    if "large_gains" in row:
        line += f"  large gains called {row['large_gains_called']}/{row['large_gains']}"
        line += f"  false gains {row['false_gains']}/{row['sweeps']}"
        line += f"  intervals hold {row['intervals_that_hold']}/{row['intervals']}"
    return line


def _with_error(row: Record, figure: str) -> str:
    error = row.get(f"{figure}_error")
    return f"{row.get(figure, math.nan):.3f}" + ("" if error is None else f" +/- {error:.3f}")

"""Whether the searched values had an effect, by the runs whose results are the very same."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import combinations

from isaac_tune.history.history import RECENT, History
from isaac_tune.history.lengths import canonical_value
from isaac_tune.store.state import Run

_FEWEST_CONFIGURATIONS = 3


def runs_that_are_all_equal(history: History, keys: Collection[str]) -> list[Run]:
    """Empty unless three configurations gave one result, no two gave different ones, and each key was varied.

    Until a key has been varied, the others may just be ones without an effect.
    """
    runs = history.completed[-RECENT:]
    if any(_result_of(run) is None for run in runs):
        return []
    groups = _by_seed(runs)
    if any(_do_results_differ(group) for group in groups):
        return []
    for group in groups:
        configurations = {run.plan.candidate for run in group}
        if len(configurations) >= _FEWEST_CONFIGURATIONS and _is_each_key_varied(group, keys):
            return group
    return []


def keys_without_effect(history: History, keys: Collection[str]) -> list[str]:
    """The keys for which runs that differ in nothing else are always equal."""
    equal: set[str] = set()
    unequal: set[str] = set()
    for group in _by_seed(history.completed[-RECENT:]):
        tuned = [run for run in group if run.plan.params]
        known = [run for run in tuned if _result_of(run) is not None]
        values = {run.id: [canonical_value(run, key) for key in keys] for run in known}
        for first, second in combinations(known, 2):
            pairs = zip(keys, values[first.id], values[second.id], strict=True)
            differing = [key for key, one, other in pairs if one != other]
            if len(differing) != 1:
                continue
            if _result_of(first) == _result_of(second):
                equal.add(differing[0])
            else:
                unequal.add(differing[0])
    return [key for key in keys if key in equal - unequal]


def _do_results_differ(runs: list[Run]) -> bool:
    return len({_result_of(run) for run in runs}) > 1


def _is_each_key_varied(runs: list[Run], keys: Collection[str]) -> bool:
    """A key that none of the runs has does not count."""
    for key in keys:
        is_used = any(key in run.plan.params for run in runs)
        values = {canonical_value(run, key) for run in runs}
        if is_used and len(values) == 1:
            return False
    return True


def _by_seed(runs: Iterable[Run]) -> list[list[Run]]:
    groups: dict[object, list[Run]] = {}
    for run in runs:
        groups.setdefault((run.plan.seed, run.plan.task), []).append(run)
    return list(groups.values())


def _result_of(run: Run) -> tuple[object, ...] | None:
    """None where nothing can be told, as for a flat curve."""
    result = run.result
    if result is None or result.curves_checksum is None or run.lacks_evaluation:
        return None
    return result.curves_checksum, result.score, result.miss and result.miss.closest

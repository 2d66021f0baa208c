"""A run's reward under another run's weights, and its other metrics at a step."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from isaac_tune.by_hand.hand_run import HandRun
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM, Metric, tags_of
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.sources.whole_file import Series
from isaac_tune.text import listing


def has_weighted_terms(run: HandRun) -> bool:
    return TASK_REWARD in run.curves and any(term.weight for term in run.terms.values())


def metric_curve(run: HandRun, metric: str, reference: HandRun) -> Series:
    """A tag, or arithmetic over several. Only for a run for which `why_not_comparable` gives None."""
    curves = {name: _comparable_curve(run, name, reference) for name in tags_of(metric)}
    first = next(iter(curves.values()))
    if list(curves) == [metric]:
        return first
    columns = {name: _at(first.steps, curve).tolist() for name, curve in curves.items()}
    objective, values = Metric(metric, ()), []
    for index in range(len(first.steps)):
        points = [objective.take(name, column[index]) for name, column in columns.items()]
        values.append(points[-1])
    return Series(first.steps, np.array(values, dtype=float), first.times)


def level(curve: Series | None, step: float = math.inf) -> float | None:
    """As a sweep would score the curve, had it ended at that step."""
    return None if curve is None else score_curve(curve.values_until(step), "auto")


def why_not_comparable(run: HandRun, metric: str, reference: HandRun) -> str | None:
    """Why the run has no curve of the metric that compares with the reference's."""
    for name in tags_of(metric):
        if run.curve(name) is None:
            return f"logs no {name}"
        if _is_rescored(run, name) and (reason := next(_obstacles(run, reference), None)):
            return reason
        if name == run.reward_tag and (keys := _other_reward_keys(run, reference)):
            return f"its reward is another, by {listing(keys, 2)}"
        if run.profile.rewards.term_of_tag(name) in _changed_weights(run, reference):
            return f"{name} holds another weight"
    return None


def _is_rescored(run: HandRun, name: str) -> bool:
    return name == TASK_REWARD and bool(run.terms)


def _comparable_curve(run: HandRun, name: str, reference: HandRun) -> Series:
    curve = run.curve(name)
    assert curve is not None
    return _task_reward(run, reference, curve) if _is_rescored(run, name) else curve


def _task_reward(run: HandRun, reference: HandRun, own: Series) -> Series:
    values = own.values
    for name, (had, wanted) in _changed_weights(run, reference).items():
        per_step = _at(own.steps, run.curves[TERM + name])
        values = values + ((wanted or 0.0) - (had or 0.0)) * per_step * _time_lived(run, own.steps)
    own_seconds, wanted_seconds = run.rewards.episode_seconds, reference.rewards.episode_seconds
    if own_seconds and wanted_seconds:  # or a longer episode would earn more
        values = values * wanted_seconds / own_seconds
    return Series(own.steps, values, own.times)


def _time_lived(run: HandRun, steps: np.ndarray) -> np.ndarray:
    """What turns a term's mean for each step into its sum over an episode."""
    rewards = run.profile.rewards
    if rewards.logged_as == "episode_rate":
        return np.asarray(_at(steps, run.curves[SURVIVAL]) * (run.rewards.episode_seconds or 1.0))
    length = next(run.curves[tag] for tag in rewards.episode_length if tag in run.curves)
    return np.asarray(_at(steps, length) * (run.rewards.sum_factor if rewards.logged_as == "episode_sum" else 1.0))


def _changed_weights(run: HandRun, reference: HandRun) -> dict[str, tuple[float | None, float | None]]:
    """The run's weight and the reference's. A term that is not there has 0, and one whose key is not known None."""
    changed = {}
    for name in {**reference.terms, **run.terms}:
        had = run.terms[name].weight if name in run.terms else 0.0
        wanted = reference.terms[name].weight if name in reference.terms else 0.0
        if had != wanted:
            changed[name] = (had, wanted)
    return changed


def _obstacles(run: HandRun, reference: HandRun) -> Iterator[str]:
    for name, (had, wanted) in _changed_weights(run, reference).items():
        if had == 0:
            yield f"lacks the term {name}"
        elif had is None or wanted is None or TERM + name not in run.curves:
            yield f"its term {name} cannot be told from its weight"
    explained = set()
    not_in_both = []
    for name in {**reference.terms, **run.terms}:
        keys = run.profile.rewards.keys_of(name)
        explained |= {*keys, *(each.terms[name].key for each in (run, reference) if name in each.terms)}
        if name not in run.terms or name not in reference.terms or reference.terms[name].weight == 0:
            not_in_both += [key.removesuffix("weight") for key in keys]
    for key in _other_reward_keys(run, reference):
        if key not in explained and not key.startswith(tuple(not_in_both)):
            yield f"its reward measures something else, by {key}"


def _other_reward_keys(run: HandRun, reference: HandRun) -> list[str]:
    ours, theirs = run.reward_settings, reference.reward_settings
    return [key for key in {**theirs, **ours} if ours.get(key) != theirs.get(key)]


def _at(steps: np.ndarray, curve: Series) -> np.ndarray:
    return np.asarray(np.interp(steps, curve.steps, curve.values))

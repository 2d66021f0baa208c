"""The sweep file that `isaac-tune init --rewards` writes: the task's reward weights, and bounds to copy."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from isaac_tune.config.starting_sweep import Frame, between, under_flag
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM
from isaac_tune.text import printable

_REACH = 10
"""Each weight is searched from this many times smaller to this many times larger."""


@dataclass(frozen=True)
class SeenTerm:
    """A term, as a short run of the task's own weights showed it."""

    name: str
    key: str | None
    weight: float | None
    reward: float
    """What it logged last, with its weight."""
    counts_life: bool


@dataclass(frozen=True)
class SeenReward:
    terms: Sequence[SeenTerm]
    success_tag: str | None
    """None also if the task's success is only to survive: a robot that stands still would have the most."""
    length_tag: str | None


def reward_sweep(frame: Frame, seen: SeenReward, runs: int) -> str:
    """Raises `ConfigError`."""
    weighted = [term for term in seen.terms if term.key and term.weight]
    if len(weighted) < 2:
        raise ConfigError(
            f"the task logs {len(seen.terms)} reward terms, and {len(weighted)} of them have a weight that can be set. "
            "A search needs two. Name the keys of the weights in `trainer: {rewards: {weight_of: ...}}`."
        )
    held = _held(weighted)
    entries = [f"# Each weight may become {_REACH} times smaller or larger than the task's own."]
    entries += [_entry(frame, term, held) for term in seen.terms]
    if frame.weights_flag:
        entries = under_flag(frame.weights_flag, entries)
    ending = [*_metric(seen), "", *_bounds(seen, weighted), ""]
    return frame.text(runs, entries, ending=ending, suffix="-rewards")


def _held(terms: Sequence[SeenTerm]) -> SeenTerm:
    """The largest bonus that must be earned. A task without one tracks by its largest penalty."""
    earned = [term for term in terms if not term.counts_life] or terms
    bonuses = [term for term in earned if (term.weight or 0) > 0]
    if bonuses:
        return max(bonuses, key=lambda term: term.weight or 0)
    return max(earned, key=lambda term: abs(term.reward))


def _entry(frame: Frame, term: SeenTerm, held: SeenTerm) -> str:
    if term.key is None or term.weight is None:
        return printable(f"# {term.name!r} is not searched: it has no weight that can be set.")
    key = frame.spelt(term.key)
    if term is held:
        return f"# {key} is held at {term.weight:g}: only the ratios between the weights matter."
    if not term.weight:
        return f"# {key} is 0, so the term is off."
    low, high = sorted(between(term.weight / _REACH, term.weight * _REACH))
    return f"{key}: {yaml_line({'loguniform': [low, high]})}  # {term.weight:g}"


def _metric(seen: SeenReward) -> Iterator[str]:
    if seen.success_tag:
        yield f"metric: {seen.success_tag}  # or {TASK_REWARD}: what a run would earn under the task's own weights"
    else:
        yield f"metric: {TASK_REWARD}  # what a run would have earned under the task's own weights"


def _bounds(seen: SeenReward, weighted: Sequence[SeenTerm]) -> Iterator[str]:
    yield "require:  # what the robot should do; `defaults` is the value under the task's own weights"
    yield f"  - {json.dumps(f'{{{seen.length_tag or SURVIVAL}}} >= 0.9 * defaults')}  # it falls hardly more often"
    for term in weighted:
        if term.counts_life:
            continue
        is_penalty = (term.weight or 0) < 0
        bound, meaning = ("<= 0.5", "half of this term") if is_penalty else (">= 0.9", "keep this term")
        yield f"  # - {json.dumps(f'{{{TERM}{term.name}}} {bound} * defaults')}  # {meaning}"

"""All rules, in the order of their weight: a cause comes before what it leads to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from isaac_tune.diagnosis import optimiser, task
from isaac_tune.diagnosis.signals import Signals
from isaac_tune.model import Finding
from isaac_tune.trainers.arguments import build_arguments
from isaac_tune.trainers.profile import Profile, StartingSweep

FEWEST_POINTS = 10
_LEAST_SHARE_DONE = 0.1
_MOST_OF_ONE_CAUSE = 3

_EARLY_RULES = (optimiser.value_loss_exploded, optimiser.noise_blew_up)
_FAULT_RULES = (
    optimiser.rate_at_floor,
    optimiser.collapse,
    task.stands_still,
    task.penalty_dominates,
    task.ends_its_episodes,
)
_HINT_RULES = (task.curriculum_stuck, task.term_too_small)


def can_tell(signals: Signals) -> bool:
    return any(len(series.values) >= FEWEST_POINTS for series in signals.curves.values())


def diagnose(signals: Signals) -> list[Finding]:
    """The weightiest first."""
    with np.errstate(all="ignore"):  # a run that blew up logs huge numbers
        findings = _findings(signals) if can_tell(signals) else []
    return [replace(each, arguments=_as_arguments(each.overrides, signals.profile)) for each in findings]


def _findings(signals: Signals) -> list[Finding]:
    findings: list[Finding] = []
    if ending_at_once := list(task.episodes_end_at_once(signals)):  # most other curves then mean nothing
        if task.has_ever_lived(signals):
            findings = [finding for rule in _EARLY_RULES for finding in rule(signals)]
        return findings or ending_at_once
    rules = [*_EARLY_RULES]
    if signals.share_done >= _LEAST_SHARE_DONE:
        rules += [*_FAULT_RULES, *_HINT_RULES]
    for rule in rules:
        findings += islice(rule(signals), _MOST_OF_ONE_CAUSE)
    if not any(finding.severity == "fault" for finding in findings):
        findings += optimiser.still_rising(signals)
    return findings


def _as_arguments(overrides: Mapping[str, Any], profile: Profile) -> list[str]:
    init = profile.init or StartingSweep()
    flags: dict[str, Any] = {}
    others = {}
    for key, value in overrides.items():
        if key.startswith("-"):
            flags[key] = value
        elif init.weights_flag:
            flags[init.weights_flag] = {key.partition(".")[2]: value}
        elif init.takes_flags:
            flags[f"--{key.replace('_', '-')}"] = value
        else:
            others[key] = value
    return build_arguments([], flags, others, profile.arguments).words

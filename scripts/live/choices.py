"""What a policy chose on one task, and what that is truly worth."""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any

from isaac_tune.model import Params, canonical
from live import learner

LAUNCH_COST = 0.05
"""Training to the full length costs 1."""


@dataclass(frozen=True)
class Job:
    task: str
    repetition: int
    slots: int

    @property
    def seed(self) -> int:
        """Below the seeds that `learner.true_reward` uses."""
        return zlib.crc32(f"{self.task}/{self.repetition}".encode()) % 900_000


@dataclass(frozen=True)
class Choice:
    params: Params
    """By the learner's names. Empty for the defaults."""
    cost: float
    reported_score: float | None
    configurations: int
    verdict: str | None = None
    tuned_params: Params | None = None
    """Those that the verdict is about."""
    gain_interval: tuple[float, float] | None = None


def judged(task: str, choice: Choice, seeds: int) -> dict[str, Any]:
    """The figures are on the scale of the regret."""
    regret = true_regret(task, choice.params, seeds)
    figures: dict[str, Any] = {"regret": regret}
    if choice.reported_score is not None:
        figures["bias"] = regret - learner.regret(task, choice.reported_score)
    if choice.tuned_params is not None:
        figures["true_gain"] = true_regret(task, {}, seeds) - true_regret(task, choice.tuned_params, seeds)
    if choice.tuned_params is not None and choice.gain_interval:
        low, high = (learner.regret(task, 0.0) - learner.regret(task, end) for end in choice.gain_interval)
        figures["is_gain_in_interval"] = low <= figures["true_gain"] <= high
    return vars(choice) | figures


def true_regret(task: str, params: Params, seeds: int) -> float:
    return _true_regret(task, canonical(params), seeds)


@cache
def _true_regret(task: str, params: str, seeds: int) -> float:
    return learner.regret(task, learner.true_reward(task, json.loads(params), seeds))

"""One sweep of the benchmark, the weights that it picks, and their worth on seeds that it never met."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any

from rewards import learner

REACH = 10
"""Each weight may become this many times smaller or larger."""


@dataclass(frozen=True)
class Job:
    task: str
    repetition: int
    slots: int

    @property
    def seed(self) -> int:
        return zlib.crc32(f"{self.task}/{self.repetition}".encode()) % 1_000_000

    @property
    def goal(self) -> learner.Goal:
        return learner.GOALS[self.task]["targets"]

    @property
    def searched(self) -> list[str]:
        """All terms but the first, which tracks."""
        return list(learner.DEFAULT_WEIGHTS[self.task])[1:]


@dataclass(frozen=True)
class Pick:
    weights: dict[str, float]
    cost: float
    """In full runs."""
    claim: str = "unconfirmed"
    """`confirmed` or `unconfirmed` if the sweep says that it meets the bounds, and else `unmet`."""


def judged(job: Job, pick: Pick) -> dict[str, Any]:
    truth = learner.true_outcome(job.task, pick.weights)
    return {"regret": job.goal.regret(truth), "met": float(job.goal.is_met(truth)), **vars(pick)}

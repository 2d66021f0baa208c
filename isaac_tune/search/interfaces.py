"""The three parts of a search. docs/architecture.md says how to add one.

All decide from the history alone, so that a resumed sweep decides as an uninterrupted one would.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from isaac_tune.history.history import History
from isaac_tune.model import NoRun, Params, RunPlan
from isaac_tune.search.budget import Budget
from isaac_tune.store.state import Run

Proposal = Callable[[], Params | None]
"""Gives a new configuration, or None if there is none. It has its own copy of all that it needs from the history."""


class Strategy(ABC):
    """Spends the budget: on the defaults, on new configurations, and on further seeds."""

    @abstractmethod
    def next_run(self, history: History, budget: Budget) -> RunPlan | NoRun:
        """For a free slot. It is asked only while the budget has room for a run."""

    def full_runs_left(self, history: History, budget: Budget) -> float:
        """About how many of the runs to come are of a kind that is never pruned."""
        return 0


class Sampler(ABC):
    """Picks the next new configuration."""

    @abstractmethod
    def prepare(self, history: History) -> Proposal:
        """This must be quick. The slow work belongs in the proposal, which may run in another thread."""


@dataclass(frozen=True)
class PruneDecision:
    rung: float
    """The fraction of its training at which the run is given up."""
    reason: str


class Pruner(ABC):
    """Stops hopeless runs."""

    @abstractmethod
    def judge(self, history: History, run: Run) -> PruneDecision | None:
        """For a run in flight that has just logged. None lets it go on."""

"""What the driver needs of a cluster: slots, each of which runs one trainer at a time."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from typing import Protocol

from isaac_tune.model import OtherEnds, Progress, RunResult
from isaac_tune.run.ending import RunEnding
from isaac_tune.run.spec import RunSpec

LONGEST_START_DELAY = 0.2
"""Seconds that an idle slot may take to notice its next run."""


class Slot(Protocol):
    """Its methods return at once."""

    node: str
    cpus: float
    gpus: float
    worker: object
    """The same for slots that hold their resources together."""

    def start(self, run_id: str, spec: RunSpec) -> None: ...

    def end(self, run_id: str, ending: RunEnding) -> None: ...

    def inform(self, run_id: str, other_ends: OtherEnds) -> None: ...

    def close(self) -> None:
        """Its resources go back once those that it shares a worker with are closed too."""


@dataclass(frozen=True)
class Event:
    handled: threading.Event = field(default_factory=threading.Event, kw_only=True)


@dataclass(frozen=True)
class SlotOpened(Event):
    slot: Slot


@dataclass(frozen=True)
class RunReported(Event):
    run_id: str
    progress: Progress | None
    result: RunResult | None = None


@dataclass(frozen=True)
class SlotLost(Event):
    slot: Slot | None
    """None for one that failed before it opened."""
    reason: str


@dataclass(frozen=True)
class ClusterLost(Event):
    reason: str


class SlotPool(Protocol):
    def capacity(self) -> int:
        """How many slots the cluster holds now."""

    def want(self, slots: int) -> None:
        """Keep up to this many slots open, replacing any that are lost."""

    def next_event(self, timeout: float) -> Event | None: ...

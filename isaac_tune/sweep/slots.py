"""Slots, each of which runs one trainer at a time: what the driver needs of a cluster, and which slots are free."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Protocol

from isaac_tune.model import Cause, Progress, RunResult
from isaac_tune.run.blame import is_port_conflict
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.spec import RunSpec

LONGEST_START_DELAY = 0.2
"""Seconds that an idle slot may take to notice its next run."""
_FAULTS_IN_A_ROW = 2
_SECONDS_FOR_ALL_TO_OPEN = 10.0
_FIRST_QUARANTINE_SECONDS = 60.0


class Slot(Protocol):
    """Its methods return at once."""

    node: str
    cpus: float
    gpus: float
    worker: object
    """The same for slots that hold their resources together."""

    def start(self, run_id: str, spec: RunSpec) -> None: ...

    def end(self, run_id: str, ending: RunEnding) -> None: ...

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


class SlotTable:
    """A slot that keeps failing for a fault of the machine, such as a bad GPU, is quarantined.

    It is always the first to be free, so it would use up the retries of one configuration after another. It is held and
    not closed, or Ray would hand out the same GPU again.
    """

    def __init__(self) -> None:
        self.free: list[Slot] = []
        self.busy: dict[str, Slot] = {}
        """By run id."""
        self.all_open_by = 0.0
        """When the slots of the nodes that were there at the start should have opened."""
        self._port_conflicts: Counter[str | None] = Counter()
        self._new: list[Slot] = []
        self._faults: Counter[Slot] = Counter()
        self._quarantined_until: dict[Slot, float] = {}

    @property
    def is_empty(self) -> bool:
        return not (self.busy or self.free)

    def add(self, slot: Slot) -> None:
        self._new.append(slot)
        self.all_open_by = self.all_open_by or time.monotonic() + _SECONDS_FOR_ALL_TO_OPEN

    def has_slot_on(self, node: str) -> bool:
        return any(slot.node == node for slot in (*self.free, *self.busy.values()))

    def admit_new(self, except_on: Container[str | None]) -> None:
        """Where a lost run's trainer is still being ended, a new slot may have the very GPU that it occupies."""
        self.free += [slot for slot in self._new if slot.node not in except_on]
        self._new = [slot for slot in self._new if slot.node in except_on]

    def next_free(self, preferred_node: str | None = None) -> Slot | None:
        occupied = {slot.node for slot in self.busy.values() if self.runs_one_at_a_time(slot.node)}
        usable = [slot for slot in self.free if slot.node not in occupied]
        return min(usable, key=lambda slot: slot.node != preferred_node, default=None)

    def runs_one_at_a_time(self, node: str | None) -> bool:
        """One taken port may be chance. Two show that the trainer always asks for the same."""
        return self._port_conflicts[node] > 1

    def assign(self, run_id: str, slot: Slot) -> None:
        self.free.remove(slot)
        self.busy[run_id] = slot

    def release(self, run_id: str, result: RunResult) -> Slot | None:
        """The run's slot, if this result puts it in quarantine. Each further fault doubles the time."""
        slot = self.busy.pop(run_id)
        if is_port_conflict(result):
            self._port_conflicts[slot.node] += 1
        elif result.cause is Cause.MACHINE:
            self._faults[slot] += 1
        else:
            self._faults[slot] = 0
        extra = self._faults[slot] - _FAULTS_IN_A_ROW
        if self.is_empty or extra < 0:
            self.free.append(slot)
            return None
        self._quarantined_until[slot] = time.monotonic() + _FIRST_QUARANTINE_SECONDS * 2 ** min(extra, 10)
        return slot

    def release_quarantined(self) -> None:
        has_no_other_slot = self.is_empty
        for slot, until in list(self._quarantined_until.items()):
            if has_no_other_slot or time.monotonic() >= until:
                del self._quarantined_until[slot]
                self.free.append(slot)

    def lose(self, slot: Slot) -> str | None:
        """Forget the slot. Gives the id of the run that it held, if any."""
        self.free = [other for other in self.free if other is not slot]
        self._new = [other for other in self._new if other is not slot]
        self._quarantined_until.pop(slot, None)
        run_id = next((run_id for run_id, other in self.busy.items() if other is slot), None)
        if run_id:
            del self.busy[run_id]
        return run_id

    def close_spare(self) -> None:
        """Give back idle resources. The last slots close with the pool; one stays to replace a faulty slot."""
        if not self.busy:
            return
        kept = int(any(self._faults[slot] for slot in self.busy.values()))
        working = [slot.worker for slot in self.busy.values()]  # closing a slot of these would free nothing
        spare = [slot for slot in self.free if slot.worker not in working]
        for slot in sorted(spare, key=self._faults.__getitem__)[kept:]:
            self.free.remove(slot)
            slot.close()
